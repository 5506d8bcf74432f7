//! One replica of the local cluster: its process and its two links.

use std::{path::PathBuf, process::Command, time::Duration};

use kafkatable::{
    Kind, Op, Shard, Xid,
    client::{Address, Connection},
};
use kafkatable_kafka::Settings;
use kafkatable_loadgen::Target;
use kafkatable_log::Topics;
use kafkatable_runfolder::RunFolder;
use nix::sys::signal::Signal;

use crate::{
    Error, Setup, Template,
    link::{KafkaProxy, Link},
    port::Port,
    process::{Process, last_words},
};

/// What a shell exits with when it cannot find or run the command.
const NOT_RUNNABLE: [i32; 2] = [126, 127];
const READY_KEY: &str = "loadgen/ready";

pub struct Member {
    pub name: String,
    pub template: Template,
    /// Goes around the links.
    pub direct: Connection,
    pub client_link: Link,
    pub broker_link: Link,
    /// Whether it has crashed or hung, and takes no further part.
    pub is_out: bool,
    /// Where the load reaches it.
    address: Address,
    program: PathBuf,
    /// As `replica` takes them: KAFKA NAME PORT X PREFIX.
    arguments: [String; 5],
    kind: Kind,
    shard: Shard,
    kafka: Settings,
    output: PathBuf,
    process: Option<Process>,
    _port: Port,
}

impl Member {
    /// Needs a tokio runtime.
    pub fn new(
        setup: &Setup,
        kafka: Settings,
        topics: &Topics,
        folder: &RunFolder,
        proxied: bool,
        place: usize,
    ) -> Result<Self, Error> {
        let shard = topics.shard();
        let name = match shard {
            Shard::WHOLE => format!("r{}", place + 1),
            _ => format!("s{}r{}", shard.number(), place + 1),
        };
        let port = Port::reserve().map_err(Error::system("find a free port"))?;
        let (client_link, broker_link) = (Link::default(), Link::default());
        let (mut address, mut brokers) = (port.address, kafka.address().to_owned());
        if proxied {
            address = client_link.forward(port.address).map_err(Error::system("start a proxy"))?;
            brokers = KafkaProxy::start(&broker_link, &brokers).map_err(Error::system("start a proxy"))?;
        }
        let (every, prefix) = (setup.snapshot_every.to_string(), topics.prefix().to_owned());
        Ok(Self {
            arguments: [brokers, name.clone(), port.address.port().to_string(), every, prefix],
            kind: topics.kind(),
            shard,
            output: folder.output(&name),
            name,
            template: setup.template(place).clone(),
            direct: Connection::new(port.address.into(), None),
            client_link,
            broker_link,
            is_out: false,
            address: address.into(),
            program: setup.program.clone(),
            kafka,
            process: None,
            _port: port,
        })
    }

    pub fn target(&self) -> Target {
        Target { name: self.name.clone(), address: self.address.clone(), shard: self.shard }
    }

    pub fn direct_target(&self) -> Target {
        Target { address: self.direct.address().clone(), ..self.target() }
    }

    pub fn start(&mut self) -> Result<(), Error> {
        let (command, input) = match &self.template {
            Template::Builtin => {
                let mut command = Command::new(&self.program);
                // Secrets go through a pipe, where no other user and no log sees them.
                command.arg("replica").args(&self.arguments).args([
                    "--table",
                    self.kind.name(),
                    "--shard",
                    &self.shard.to_string(),
                    "--listen",
                    "127.0.0.1",
                    "--kafka-config",
                    "/dev/stdin",
                ]);
                (command, self.kafka.to_file())
            }
            Template::Command(template) => {
                let mut command = Command::new("/bin/sh");
                let template =
                    template.replace("{table}", self.kind.name()).replace("{shard}", &self.shard.to_string());
                command.arg("-c").arg(fill(&template, &self.arguments));
                (command, String::new())
            }
        };
        self.process = Some(Process::spawn(command, &input, &self.output).map_err(Error::system("start a replica"))?);
        Ok(())
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn signal(&self, signal: Signal) {
        self.process.iter().for_each(|process| process.signal(signal));
    }

    /// If its process has ended by itself: how, and whether its command could not even be run.
    pub fn crash(&mut self) -> Option<(String, bool)> {
        let status = self.process.as_mut()?.ended()?;
        let not_runnable = status.code().is_some_and(|code| NOT_RUNNABLE.contains(&code));
        Some((format!("ended by itself ({status}): {}", last_words(&self.output)), not_runnable))
    }

    /// Whether a fresh read is answered.
    pub async fn is_ready(&self, limit: Duration) -> bool {
        let key = self.shard.own_key(READY_KEY);
        self.direct.attempt(Xid::fresh().request(&key, Op::read(self.kind)), limit).await.is_ok()
    }
}

/// Fills the placeholders with words that the shell takes as they are.
fn fill(template: &str, arguments: &[String; 5]) -> String {
    let is_plain = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || ".,:_-".contains(c));
    // The address is the user's own text, so it goes in last, where nothing in it is replaced again.
    ["{kafka}", "{name}", "{port}", "{every}", "{prefix}"].into_iter().zip(arguments).rev().fold(
        template.to_owned(),
        |command, (placeholder, word)| {
            let quoted = if is_plain(word) { word.into() } else { shlex::try_quote(word).unwrap_or_default() };
            command.replace(placeholder, &quoted)
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_never_becomes_shell_syntax() {
        let arguments = ["a:1; echo {name}", "r1", "20000", "100", "p."].map(str::to_owned);
        assert_eq!(
            fill("x {kafka} host:{port} {name}{every} {prefix} ${HOME}", &arguments),
            "x 'a:1; echo {name}' host:20000 r1100 p. ${HOME}"
        );
    }
}
