//! `watch` and `scan`. They bypass tonic so that one encoded page can go to many watchers.

use std::{pin::pin, sync::Arc, time::Duration};

use h2::RecvStream;
use kafkatable::{
    NAME_MAX_BYTES, grpc,
    live::{HEARTBEAT, INTERVAL_DEFAULT},
    wire::{ScanRequest, WatchRequest},
};
use kafkatable_machine::{EncodedPage, Freshness, Refusal, Status};
use prost::Message;
use tokio::{
    sync::SemaphorePermit,
    time::{Instant, timeout},
};
use tonic::Status as Failure;

use super::{
    account::{Account, Charge},
    health::{await_recovery, refuse},
    request,
    response::{self, Outlet, Respond},
};
use crate::{
    limits::Limit,
    live::{HeldView, Places, Update},
    shared::Shared,
};

/// Room for the longest key as a prefix.
const REQUEST_MAX_BYTES: usize = NAME_MAX_BYTES + 64;

pub async fn watch(shared: Arc<Shared>, body: RecvStream, mut respond: Respond, charge: Charge) {
    let (request, _place) = match admit(&shared, &shared.feed.watchers, body, &charge.account).await {
        Ok(admitted) => admitted,
        Err(failure) => return response::fail(&mut respond, failure),
    };
    let Ok(mut outlet) = Outlet::begin(&mut respond, charge) else { return };
    let result = unless(stops_serving(&shared), push(&shared, request, &mut outlet)).await;
    _ = outlet.end(result);
}

pub async fn scan(shared: Arc<Shared>, body: RecvStream, mut respond: Respond, charge: Charge) {
    let (request, _place) = match admit(&shared, &shared.feed.scans, body, &charge.account).await {
        Ok(admitted) => admitted,
        Err(failure) => return response::fail(&mut respond, failure),
    };
    let Ok(mut outlet) = Outlet::begin(&mut respond, charge) else { return };
    let result = unless(begins_to_stop(&shared), pull(&shared, request, &mut outlet)).await;
    _ = outlet.end(result);
}

async fn admit<'a, R: Message + Default>(
    shared: &Shared,
    places: &'a Places,
    body: RecvStream,
    account: &Arc<Account>,
) -> Result<(R, SemaphorePermit<'a>), Failure> {
    let body = request::read(body, REQUEST_MAX_BYTES, account).await?;
    let body = body.ok_or_else(|| Failure::invalid_argument("the limit for a key prefix is 64 KiB"))?;
    let message = grpc::unframe(body).map_err(|(code, problem)| Failure::new(code, problem))?;
    let request = R::decode(message).map_err(|error| Failure::invalid_argument(error.to_string()))?;
    let place = places.take().ok_or_else(|| {
        shared.metrics.live_refused.inc();
        account.record(Limit::LiveCalls);
        Failure::resource_exhausted(format!("this replica serves at most {} such calls at once", places.count()))
    })?;
    await_recovery(shared).await;
    Ok((request, place))
}

/// Runs `work` until the replica has a status that `ended` gives, so that the client moves to another.
async fn unless<T>(
    ended: impl Future<Output = Status>,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    tokio::select! {
        biased;
        status = ended => Err(refuse(Refusal::NotServing(status))),
        result = work => result,
    }
}

/// Any change counts, even one that is over by the time it is seen: the state may have been replaced meanwhile.
async fn stops_serving(shared: &Shared) -> Status {
    let mut status = shared.driver.status();
    if *status.borrow_and_update() == Status::Serving {
        _ = status.changed().await;
    }
    Some(*status.borrow()).filter(|&status| status != Status::Serving).unwrap_or(Status::Recovering)
}

async fn begins_to_stop(shared: &Shared) -> Status {
    _ = shared.driver.status().wait_for(|&status| status == Status::Stopping).await;
    Status::Stopping
}

/// Runs `work`, which holds on to `view`, until that view costs too much memory.
async fn while_kept<T>(view: &HeldView, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let expired = || Err(Failure::unavailable("the table has changed too much since this call's last update"));
    view.expired.run_until_cancelled(work).await.unwrap_or_else(expired)
}

/// The next view is taken only when the last update has gone out. That is all it takes to merge a slow watcher's
/// updates: nothing is ever queued for it.
async fn push(shared: &Shared, request: WatchRequest, outlet: &mut Outlet) -> Result<(), Failure> {
    let interval = request.interval_ms.map_or(INTERVAL_DEFAULT, |ms| Duration::from_millis(ms.into()));
    let key_prefix = Arc::from(request.key_prefix);
    let freshness = Freshness::AtLeast(request.min_offset.unwrap_or(-1));
    outlet.wait(shared.driver.await_fresh(freshness)).await?.map_err(refuse)?;
    let mut update = Update::whole(shared.feed.view_since(Instant::now(), &shared.driver), key_prefix);
    loop {
        let mut next = Some(0);
        while let Some(from) = next {
            let (page, is_new) = shared.feed.pages.get(&update, from).await;
            // A page that many watchers share takes its memory only once.
            let _payload = if is_new { outlet.count(&page.frame)? } else { None };
            shared.metrics.live_bytes.inc_by(page.frame.len() as u64);
            while_kept(update.oldest_view(), outlet.send(page.frame)).await?;
            next = page.next;
        }
        shared.metrics.watch_updates.inc();
        let (sent, key_prefix) = update.finish();
        // At interval 0 on a busy table nothing else would make this task give way.
        tokio::task::yield_now().await;
        let view = while_kept(&sent, await_next_view(shared, sent.offset(), interval, outlet)).await?;
        update = Update::between(sent, view, key_prefix);
    }
}

/// Sends heartbeats until a view past `offset` is due.
async fn await_next_view(
    shared: &Shared,
    offset: i64,
    interval: Duration,
    outlet: &mut Outlet,
) -> Result<Arc<HeldView>, Failure> {
    let mut due = pin!(async {
        shared.driver.await_offset(offset + 1).await;
        shared.feed.await_tick(interval).await
    });
    loop {
        match outlet.wait(timeout(HEARTBEAT, &mut due)).await? {
            Ok(tick) => return Ok(shared.feed.view_since(tick, &shared.driver)),
            Err(_) => outlet.send(EncodedPage::heartbeat(offset).frame).await?,
        }
    }
}

async fn pull(shared: &Shared, request: ScanRequest, outlet: &mut Outlet) -> Result<(), Failure> {
    let freshness = if request.allow_stale { Freshness::Any } else { Freshness::Current };
    outlet.wait(shared.driver.await_fresh(freshness)).await?.map_err(refuse)?;
    let update = Update::whole(shared.feed.view(&shared.driver), request.key_prefix.into());
    let mut next = Some(0);
    while let Some(from) = next {
        let page = update.page(from).await;
        let _payload = outlet.count(&page.frame)?;
        shared.metrics.live_bytes.inc_by(page.frame.len() as u64);
        while_kept(update.oldest_view(), outlet.send_in_time(page.frame)).await?;
        next = page.next;
    }
    shared.metrics.scans_finished.inc();
    Ok(())
}
