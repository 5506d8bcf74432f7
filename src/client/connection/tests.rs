use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use http::HeaderMap;
use tokio::net::{TcpListener, TcpStream};

use super::*;

/// Only a hang reaches this.
const PATIENCE: Duration = Duration::from_secs(60);

/// What a mock server does with its first connection. It serves all later ones.
#[derive(Clone, Copy, PartialEq)]
enum First {
    Serves,
    GoesAwayDuringStream,
    FallsSilentAfterOneCall,
}

/// Answers `/stream` with a response that never ends, and all else with a description. That names the connection's
/// number as the prefix if the table `changes`. Returns a connection to it, and the count of those that it accepted.
async fn mock(first: First, changes: bool) -> (Connection, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, accepted) = (listener.local_addr().unwrap(), Arc::new(AtomicUsize::new(0)));
    let count = Arc::clone(&accepted);
    tokio::spawn(async move {
        loop {
            let (stream, number) = (listener.accept().await.unwrap().0, count.fetch_add(1, SeqCst));
            let prefix = if changes { number.to_string() } else { String::new() };
            tokio::spawn(serve(stream, if number == 0 { first } else { First::Serves }, prefix));
        }
    });
    (Connection::new(address.into(), None), accepted)
}

async fn serve(stream: TcpStream, behaviour: First, prefix: String) {
    let (mut connection, mut streams) = (h2::server::handshake(stream).await.unwrap(), Vec::new());
    let description = grpc::frame_of(&wire::DescribeResponse { shard: 1, shards: 1, prefix, ..Default::default() });
    while let Some(Ok((request, mut respond))) = connection.accept().await {
        if behaviour == First::FallsSilentAfterOneCall && !streams.is_empty() {
            std::future::pending::<()>().await;
        }
        let is_stream = request.uri().path() == "/stream";
        if is_stream && behaviour == First::GoesAwayDuringStream {
            connection.graceful_shutdown();
        }
        let mut stream = respond.send_response(http::Response::new(()), false).unwrap();
        stream.send_data(description.clone(), false).unwrap();
        if !is_stream {
            stream.send_trailers(HeaderMap::from_iter([(grpc::STATUS.clone(), 0.into())])).unwrap();
        }
        streams.push((request, stream));
    }
}

async fn ask(connection: &Connection, limit: Duration) -> Result<Bytes, Failure> {
    connection.call("/unary", grpc::frame_of(&()), limit).await
}

/// Returns once the GOAWAY has come, which is sent before the stream's first message.
async fn open_stream(connection: &Connection) -> Box<dyn MessageStream> {
    let mut messages = connection.stream("/stream", &(), PATIENCE).await.unwrap();
    messages.next().await.unwrap().unwrap();
    messages
}

/// h2 turns a new call away in the same manner when the stream ids have run out.
#[tokio::test]
async fn no_call_fails_after_a_goaway_while_a_stream_is_open() {
    let (connection, accepted) = mock(First::GoesAwayDuringStream, false).await;
    connection.describe(PATIENCE).await.unwrap();
    let _open = open_stream(&connection).await;
    ask(&connection, PATIENCE).await.unwrap();
    assert_eq!(accepted.load(SeqCst), 2);
}

#[tokio::test]
async fn a_call_is_not_sent_to_another_table_that_has_taken_the_address() {
    let (connection, _) = mock(First::GoesAwayDuringStream, true).await;
    connection.describe(PATIENCE).await.unwrap();
    let _open = open_stream(&connection).await;
    let failure = ask(&connection, PATIENCE).await.unwrap_err();
    assert!(!failure.sent && failure.message.contains("now holds"), "{failure}");
}

#[tokio::test]
async fn a_link_that_falls_silent_is_replaced() {
    let (connection, accepted) = mock(First::FallsSilentAfterOneCall, false).await;
    ask(&connection, PATIENCE).await.unwrap();
    let answered = async { while ask(&connection, Duration::from_millis(500)).await.is_err() {} };
    timeout(PATIENCE, answered).await.unwrap();
    assert!(accepted.load(SeqCst) > 1);
}
