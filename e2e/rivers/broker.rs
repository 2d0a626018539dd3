//! A real RabbitMQ. It listens on loopback only, as do Erlang's distribution and a port mapper of its own.

use std::fs;
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::Duration;

use lapin::options::QueueDeclareOptions;
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, Connection};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use super::{PASSWORD, certificate, free_port, merged};
use crate::cluster::hosts::program;
use crate::harness::{Process, eventually};

/// The queue `bulk` sends what is rejected to the queue `dead`.
pub struct Broker {
    process: Option<Process>,
    _mapper: Process,
    /// For AMQP, AMQP over TLS, the distribution and the port mapper.
    pub ports: [u16; 4],
    pub dir: TempDir,
    runtime: Runtime,
}

impl Broker {
    pub fn start() -> Self {
        let (dir, ports) = (tempfile::tempdir().unwrap(), [(); 4].map(|()| free_port()));
        let tls = certificate(dir.path()).display().to_string();
        let settings = format!(
            "listeners.tcp.1 = 127.0.0.1:{}\nlisteners.ssl.1 = 127.0.0.1:{}\nssl_options.certfile = {tls}/certificate\n\
             ssl_options.keyfile = {tls}/key\nssl_options.verify = verify_none\ndefault_user = river\n\
             default_pass = {PASSWORD}\ndisk_free_limit.absolute = 1MB\nlog.console.level = error\n",
            ports[0], ports[1]
        );
        fs::write(dir.path().join("rabbitmq.conf"), settings).unwrap();
        fs::write(dir.path().join("plugins"), "[].").unwrap();
        let mut mapper = Command::new(program("epmd"));
        mapper.stdin(Stdio::null()).args(["-address", "127.0.0.1", "-port", &ports[3].to_string()]);
        let _mapper = Process::spawn("epmd", &mut mapper);
        eventually("the port mapper listens", || TcpStream::connect(("127.0.0.1", ports[3])).ok());
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let mut broker = Self { process: None, _mapper, ports, dir, runtime };
        broker.restart();
        broker.with(async |channel| {
            let mut dead_letters = FieldTable::default();
            dead_letters.insert("x-dead-letter-exchange".into(), AMQPValue::LongString("".into()));
            dead_letters.insert("x-dead-letter-routing-key".into(), AMQPValue::LongString("dead".into()));
            channel.queue_declare("dead".into(), QueueDeclareOptions::durable(), FieldTable::default()).await?;
            channel.queue_declare("bulk".into(), QueueDeclareOptions::durable(), dead_letters).await
        });
        broker
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn restart(&mut self) {
        let (mut command, dir) = (Command::new(program("rabbitmq-server")), self.dir.path());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.stdin(Stdio::null()).current_dir(dir).env("HOME", dir).env("LANG", "C.UTF-8");
        let files = [
            ("CONFIG_FILE", "rabbitmq.conf"),
            ("ADVANCED_CONFIG_FILE", "advanced.config"),
            ("CONF_ENV_FILE", "rabbitmq-env.conf"),
            ("ENABLED_PLUGINS_FILE", "plugins"),
            ("MNESIA_BASE", "data"),
            ("LOG_BASE", "logs"),
        ];
        command.envs(files.map(|(name, file)| (format!("RABBITMQ_{name}"), dir.join(file))));
        command.env("RABBITMQ_DIST_PORT", self.ports[2].to_string()).env("ERL_EPMD_PORT", self.ports[3].to_string());
        command.envs([
            ("RABBITMQ_NODENAME", "river@localhost"),
            ("RABBITMQ_LOGS", "-"),
            ("ERL_AFLAGS", "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +S 1 +sbwt none +sbwtdcpu none +sbwtdio none"),
            ("ERL_EPMD_ADDRESS", "127.0.0.1"),
            // The script then becomes the server, where it would otherwise start a child that outlives it.
            ("RUNNING_UNDER_SYSTEMD", "true"),
        ]);
        self.process = Some(Process::spawn("rabbitmq", &mut command));
        eventually("RabbitMQ listens", || TcpStream::connect(("127.0.0.1", self.ports[0])).ok());
        eventually("RabbitMQ is ready", || self.within(5, self.connect()).and_then(Result::ok));
    }

    async fn connect(&self) -> lapin::Result<Connection> {
        Connection::connect(&format!("amqp://river:{PASSWORD}@127.0.0.1:{}/%2f", self.ports[0]), Default::default())
            .await
    }

    /// lapin now and then never answers for a connection that has failed.
    fn within<T>(&self, seconds: u64, work: impl Future<Output = T>) -> Option<T> {
        self.runtime.block_on(async { tokio::time::timeout(Duration::from_secs(seconds), work).await.ok() })
    }

    #[track_caller]
    fn with<T>(&self, work: impl AsyncFnOnce(&Channel) -> lapin::Result<T>) -> T {
        let connection = eventually("RabbitMQ lets a client in", || self.within(10, self.connect())?.ok());
        let outcome = self.within(60, async { work(&connection.create_channel().await?).await });
        drop(self.within(5, connection.close(200, "".into())));
        outcome.expect("RabbitMQ answers").unwrap()
    }

    /// Returns once the broker has them on its disk.
    pub fn publish(&self, messages: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        self.with(async |channel| {
            channel.confirm_select(Default::default()).await?;
            let mut confirms = Vec::new();
            for message in messages {
                let (body, lasting) = (message.as_ref(), BasicProperties::default().with_delivery_mode(2));
                confirms
                    .push(channel.basic_publish("".into(), "bulk".into(), Default::default(), body, lasting).await?);
            }
            for confirm in confirms {
                assert!(confirm.await?.is_ack());
            }
            Ok(())
        });
    }

    /// The messages that no consumer holds.
    pub fn waiting(&self, queue: &str) -> u32 {
        let passive = QueueDeclareOptions::default().passive();
        self.with(async |channel| channel.queue_declare(queue.into(), passive, Default::default()).await)
            .message_count()
    }

    pub fn delete_queue(&self) {
        self.with(async |channel| channel.queue_delete("bulk".into(), Default::default()).await);
    }

    pub fn river(&self, index: &str, more: Value) -> Value {
        let source = json!({"host": "127.0.0.1", "port": self.ports[0], "tls": false, "username": "river",
            "password": PASSWORD, "queue": "bulk"});
        json!({"index": index, "rabbitmq": merged(source, more)})
    }
}
