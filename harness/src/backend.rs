//! The Kafka that a run uses, and the table that it makes there.

use std::{
    fs,
    net::TcpStream,
    path::PathBuf,
    process::Command,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use kafkatable_kafka::{Cluster, LiveLog, Retention, Settings, Topic, Topics, export, frame, prepare_table};
use kafkatable_runfolder::RunFolder;

use crate::{
    Error, Setup,
    port::Port,
    process::{Process, last_words},
};

pub struct Backend {
    pub cluster: Arc<Cluster>,
    pub topics: Topics,
    /// Its data folder is the run's `log/`, so nothing has to be exported.
    pub embedded: Option<Embedded>,
    keep_topics: bool,
}

pub struct Embedded {
    program: PathBuf,
    folder: RunFolder,
    port: Port,
    process: Option<Process>,
}

impl Backend {
    pub fn start(setup: &Setup, folder: &RunFolder, prefix: &str) -> Result<Self, Error> {
        let (embedded, settings) = match &setup.kafka {
            Some(settings) => (None, settings.clone()),
            None => {
                let port = Port::reserve().map_err(Error::system("find a free port"))?;
                let settings = Settings::plain(&port.address.to_string());
                let mut embedded =
                    Embedded { program: setup.program.clone(), folder: folder.clone(), port, process: None };
                embedded.start()?;
                (Some(embedded), settings)
            }
        };
        let cluster = Cluster::connect(&settings)?;
        let topics = prepare_table(&cluster, prefix, Retention::Refuse)?;
        Ok(Self { cluster, topics, embedded, keep_topics: setup.keep_topics })
    }

    pub fn end_of(&self, topic: Topic) -> Result<i64, Error> {
        Ok(self.cluster.span(self.topics.name(topic))?.end)
    }

    pub fn log(&self) -> Result<LiveLog, Error> {
        Ok(LiveLog::new(&self.cluster, self.topics.clone())?)
    }

    /// Fails if the embedded broker has died, or cannot serve a replica. Neither is that replica's fault.
    pub fn check(&mut self) -> Result<(), Error> {
        let Some(embedded) = &mut self.embedded else { return Ok(()) };
        embedded.check()?;
        if fs::read_to_string(embedded.folder.output("broker")).is_ok_and(|output| output.contains(frame::NO_GROUPS)) {
            let problem =
                "uses consumer groups, which the embedded broker does not have. Run against Apache Kafka, with --kafka";
            return Err(Error::Process { process: "a replica".to_owned(), problem: problem.to_owned() });
        }
        Ok(())
    }

    /// Leaves the log in the run folder, and returns where it ends. The replicas have been stopped.
    pub fn finish(mut self, folder: &RunFolder) -> Result<i64, Error> {
        if self.embedded.is_some() {
            return self.end_of(Topic::Operations);
        }
        // If the export fails, the topics are the only evidence.
        let keep_topics = std::mem::replace(&mut self.keep_topics, true);
        let spans = export(&mut self.log()?, &folder.log(), |_| 0)?;
        self.keep_topics = keep_topics;
        Ok(spans[Topic::Operations as usize].end)
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        if self.embedded.is_none() && !self.keep_topics {
            let deleted = Topic::ALL.into_iter().try_for_each(|topic| self.cluster.delete(self.topics.name(topic)));
            deleted.unwrap_or_else(|error| tracing::warn!("the run's topics are left: {error}"));
        }
    }
}

impl Embedded {
    pub fn start(&mut self) -> Result<(), Error> {
        let mut command = Command::new(&self.program);
        command
            .args(["broker", "--port", &self.port.address.port().to_string()])
            .arg("--data")
            .arg(std::path::absolute(self.folder.log()).map_err(Error::system("find the run folder"))?);
        self.process = Some(
            Process::spawn(command, "", &self.folder.output("broker")).map_err(Error::system("start the broker"))?,
        );
        let deadline = Instant::now() + Duration::from_secs(60);
        while let Err(cause) = TcpStream::connect(self.port.address) {
            self.check()?;
            if Instant::now() > deadline {
                return Err(Error::System { action: "reach the embedded broker", cause });
            }
            thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    fn check(&mut self) -> Result<(), Error> {
        match self.process.as_mut().and_then(Process::ended) {
            Some(status) => {
                let problem = format!("ended ({status}): {}", last_words(&self.folder.output("broker")));
                Err(Error::Process { process: "the embedded broker".to_owned(), problem })
            }
            None => Ok(()),
        }
    }
}
