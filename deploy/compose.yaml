# A cluster on one machine: docker compose --file deploy/compose.yaml up --build
name: shoal

x-node: &node
  build: { context: .., dockerfile: deploy/Dockerfile }
  environment:
    SHOAL_ETCD: http://etcd:2379
    # The nodes have a network to themselves, and the one published port is on loopback.
    SHOAL_SETTINGS: plugins.security.disabled=true
  depends_on: [etcd]
  restart: unless-stopped
  stop_grace_period: 30s

services:
  etcd:
    build: { context: .., dockerfile: deploy/Dockerfile, target: etcd }
    command:
      - /usr/local/bin/etcd
      - --data-dir=/data
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
    volumes: [etcd:/data]
    restart: unless-stopped

  # Each node goes by its host name, and advertises it.
  master-1: { <<: *node, hostname: master-1, command: [master] }
  master-2: { <<: *node, hostname: master-2, command: [master] }
  data-1: { <<: *node, hostname: data-1, command: [data], volumes: ["data-1:/data"] }
  data-2: { <<: *node, hostname: data-2, command: [data], volumes: ["data-2:/data"] }
  data-3: { <<: *node, hostname: data-3, command: [data], volumes: ["data-3:/data"] }
  coordinator: { <<: *node, hostname: coordinator, command: [coordinator], ports: ["127.0.0.1:9200:9200"] }

volumes:
  etcd:
  data-1:
  data-2:
  data-3:
