//! The HTTP server of the metrics page.

use std::{sync::Arc, time::Duration};

use hyper::server::conn::http1;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use tokio::{net::TcpListener, time::timeout};

use super::{
    listener::{Listener, METRICS_CONNECTIONS_MAX},
    metrics_page,
};
use crate::{limits::Limit, shared::Shared};

/// A connection serves one request, and has this long for it.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const REQUEST_MAX_BYTES: usize = 64 << 10;

pub async fn serve_metrics(shared: Arc<Shared>, listener: TcpListener) {
    let mut listener = Listener::new(&shared, listener, METRICS_CONNECTIONS_MAX);
    let service = TowerToHyperService::new(metrics_page::router(shared));
    let mut settings = http1::Builder::new();
    settings.keep_alive(false).max_buf_size(REQUEST_MAX_BYTES);
    loop {
        let socket = listener.accept().await;
        let account = Arc::clone(&socket.account);
        let served = timeout(TIME_LIMIT, settings.serve_connection(TokioIo::new(socket), service.clone()));
        tokio::spawn(async move {
            if let Some(Err(_)) = account.closed.run_until_cancelled(served).await {
                account.record(Limit::RequestTime);
            }
        });
    }
}
