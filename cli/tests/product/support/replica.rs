use std::{
    io::{Read, Write},
    net::TcpStream,
};

use kafkatable::{
    Answer, Op, Request, Xid,
    client::{Connection, Failure},
    wire::Snapshot,
};
use prost::Message;
use tonic::{Status, client::Grpc, transport::Channel};
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};
use tonic_prost::ProstCodec;

use super::{PATIENCE, Process, block_on, eventually, wait_until};

/// A replica that serves plain gRPC. Dropping it is a SIGKILL.
pub struct Replica {
    pub name: String,
    pub address: String,
    pub process: Process,
    pub connection: Connection,
}

impl Replica {
    #[track_caller]
    pub fn serving(name: &str, mut process: Process) -> Self {
        let address = process.await_log("listening on");
        let connection = Connection::new(address.parse().unwrap(), None);
        let replica = Self { name: name.to_owned(), address, process, connection };
        wait_until("the replica to serve", || replica.is_healthy());
        replica
    }

    pub fn attempt(&self, request: Request<'_>) -> Result<Answer, Failure> {
        block_on(self.connection.attempt(request, PATIENCE))
    }

    /// Retries, as a client must, until it is answered.
    #[track_caller]
    pub fn call(&self, request: Request<'_>) -> Answer {
        eventually("an answer", || self.attempt(request).ok())
    }

    #[track_caller]
    pub fn inc(&self, key: &str, amount: i32) -> Answer {
        self.call(Xid::fresh().request(key, Op::Inc(amount)))
    }

    #[track_caller]
    pub fn get(&self, key: &str) -> i32 {
        self.call(Xid::fresh().request(key, Op::Get)).count().unwrap()
    }

    #[track_caller]
    pub fn set(&self, key: &str, value: &str) -> Answer {
        self.call(Xid::fresh().request(key, Op::Set(value)))
    }

    #[track_caller]
    pub fn lookup(&self, key: &str) -> Option<String> {
        self.call(Xid::fresh().request(key, Op::Lookup)).value.unwrap().text()
    }

    /// Its state, once it has applied all offsets before `end`.
    #[track_caller]
    pub fn state_at(&self, end: i64) -> Snapshot {
        eventually("the replica to reach the log's end", || {
            let state = Snapshot::decode(block_on(self.connection.debug(PATIENCE)).ok()?).unwrap();
            (state.operations_offset + 1 >= end).then_some(state)
        })
    }

    #[track_caller]
    pub fn assert_logged(&self, text: &str) {
        self.process.output().says(text);
    }

    pub async fn channel(&self) -> Channel {
        Channel::from_shared(format!("http://{}", self.address)).unwrap().connect().await.unwrap()
    }

    /// A call through a stock gRPC client, which can send what ours never would.
    pub fn unary<In, Out>(&self, path: &'static str, message: In) -> Result<Out, Status>
    where
        In: Message + 'static,
        Out: Message + Default + 'static,
    {
        block_on(async {
            let mut client = Grpc::new(self.channel().await);
            client.ready().await.unwrap();
            let response = client.unary(tonic::Request::new(message), path.parse().unwrap(), ProstCodec::default());
            Ok(response.await?.into_inner())
        })
    }

    pub fn is_healthy(&self) -> bool {
        let check = async { HealthClient::new(self.channel().await).check(HealthCheckRequest::default()).await };
        block_on(check).unwrap().into_inner().status() == ServingStatus::Serving
    }

    /// One value of its Prometheus page. It must have been started with `--metrics`.
    #[track_caller]
    pub fn metric(&self, name: &str) -> f64 {
        let log = self.process.output().stderr;
        let (address, _) = log.split_once("metrics are at http://").unwrap().1.split_once('/').unwrap();
        let (mut stream, mut page) = (TcpStream::connect(address).unwrap(), String::new());
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut page).unwrap();
        let start = format!("kafkatable_{name} ");
        page.lines().find_map(|line| line.strip_prefix(&start)).expect(&page).parse().unwrap()
    }
}
