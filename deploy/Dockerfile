# From the repository's root: docker build --file deploy/Dockerfile --tag shoal .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --release --locked && install --strip target/release/shoal /shoal

# For compose.yaml and the operator: --target etcd --tag shoal-etcd
FROM debian:bookworm-slim AS etcd
RUN apt-get update && apt-get install --yes --no-install-recommends etcd-server && rm -rf /var/lib/apt/lists/* \
    && ln --symbolic /usr/bin/etcd /usr/local/bin/etcd && install --directory --owner 1000 --group 1000 --mode 700 /data
USER 1000:1000
EXPOSE 2379 2380
CMD ["/usr/local/bin/etcd"]

FROM debian:bookworm-slim AS shoal
# Buckets, identity providers and the sources of rivers are checked against the system's authorities.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --no-create-home shoal && install --directory --owner 1000 --group 1000 /data
COPY --from=build /shoal /usr/local/bin/shoal
USER 1000:1000
ENV SHOAL_DATA=/data SHOAL_HTTP=0.0.0.0:9200 SHOAL_GRPC=0.0.0.0:9300
WORKDIR /data
EXPOSE 9200 9300
ENTRYPOINT ["shoal"]
