//! `watch` and `scan`. They bypass tonic so that one encoded page can go to many watchers.

use std::{pin::pin, sync::Arc, time::Duration};

use h2::RecvStream;
use kafkatable::{
    NAME_MAX_BYTES, grpc,
    live::{HEARTBEAT, INTERVAL_DEFAULT, PageWriter},
    wire::{ScanRequest, WatchRequest},
};
use prost::Message;
use tokio::{
    sync::SemaphorePermit,
    time::{Instant, timeout},
};
use tonic::Status as Failure;

use super::{
    account::{Account, Charge},
    await_recovery, request,
    response::{self, Outlet, Respond},
    unavailable,
};
use crate::{
    limits::Limit,
    live::{Places, Step, View},
    shared::{Shared, Status},
};

/// Room for the longest key as a prefix.
const REQUEST_MAX_BYTES: usize = NAME_MAX_BYTES + 64;
/// How long a scan waits for this replica to apply what the log held when it arrived.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(5);
/// How long a watch waits for its `min_offset` before the replica checks whether the log has it at all.
const MIN_OFFSET_GRACE: Duration = Duration::from_secs(3);

pub async fn watch(shared: Arc<Shared>, body: RecvStream, mut respond: Respond, charge: Charge) {
    let (request, _place) = match admit(&shared, &shared.feed.watchers, body, &charge.account).await {
        Ok(admitted) => admitted,
        Err(failure) => return response::fail(&mut respond, failure),
    };
    let Ok(mut outlet) = Outlet::begin(&mut respond, charge) else { return };
    let result = unless(&shared, |status| status != Status::Serving, push(&shared, request, &mut outlet)).await;
    _ = outlet.end(result);
}

pub async fn scan(shared: Arc<Shared>, body: RecvStream, mut respond: Respond, charge: Charge) {
    let (request, _place) = match admit(&shared, &shared.feed.scans, body, &charge.account).await {
        Ok(admitted) => admitted,
        Err(failure) => return response::fail(&mut respond, failure),
    };
    let Ok(mut outlet) = Outlet::begin(&mut respond, charge) else { return };
    let result = unless(&shared, |status| status == Status::Stopping, pull(&shared, request, &mut outlet)).await;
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

/// Runs `work` until the replica's status `ends` it, so that the client moves to another.
async fn unless<T>(
    shared: &Shared,
    ends: impl Fn(Status) -> bool,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let mut status = shared.status.subscribe();
    let ended = async { status.wait_for(|&status| ends(status)).await.map_or(Status::Stopping, |status| *status) };
    tokio::select! {
        biased;
        status = ended => Err(unavailable(status)),
        result = work => result,
    }
}

/// Runs `work`, which holds on to `view`, until that view costs too much memory.
async fn while_kept<T>(view: &View, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let expired = || Err(Failure::unavailable("the table has changed too much since this call's last update"));
    view.expired.run_until_cancelled(work).await.unwrap_or_else(expired)
}

/// A watcher's offset was in the log once. If a replica that is up to date lacks it, this is another log.
async fn await_min_offset(shared: &Shared, offset: i64) -> Result<(), Failure> {
    let current = async {
        tokio::time::sleep(MIN_OFFSET_GRACE).await;
        catch_up(shared).await
    };
    tokio::select! {
        biased;
        () = shared.await_offset(offset) => return Ok(()),
        current = current => current?,
    }
    match shared.core.lock().table.offset() {
        last if last < offset => Err(Failure::out_of_range(format!(
            "the log ends at offset {last}, before minOffset {offset}; the table may have been restored or made anew"
        ))),
        _ => Ok(()),
    }
}

/// The next view is taken only when the last update has gone out. That is all it takes to merge a slow watcher's
/// updates: nothing is ever queued for it.
async fn push(shared: &Shared, request: WatchRequest, outlet: &mut Outlet) -> Result<(), Failure> {
    let interval = request.interval_ms.map_or(INTERVAL_DEFAULT, |ms| Duration::from_millis(ms.into()));
    let key_prefix = Arc::from(request.key_prefix);
    outlet.wait(await_min_offset(shared, request.min_offset.unwrap_or(-1))).await??;
    let mut step = Step::whole(shared.view_since(Instant::now()), key_prefix);
    loop {
        let mut next = Some(0);
        while let Some(from) = next {
            let (page, is_new) = shared.feed.pages.get(&step, from).await;
            // A page that many watchers share takes its memory only once.
            let _payload = if is_new { outlet.count(&page.frame)? } else { None };
            shared.metrics.live_bytes.inc_by(page.frame.len() as u64);
            while_kept(step.oldest_view(), outlet.send(page.frame)).await?;
            next = page.next;
        }
        shared.metrics.watch_updates.inc();
        let (sent, key_prefix) = step.finish();
        // At interval 0 on a busy table nothing else would make this task give way.
        tokio::task::yield_now().await;
        let view = while_kept(&sent, await_next_view(shared, sent.offset, interval, outlet)).await?;
        step = Step::between(sent, view, key_prefix);
    }
}

/// Sends heartbeats until a view past `offset` is due.
async fn await_next_view(
    shared: &Shared,
    offset: i64,
    interval: Duration,
    outlet: &mut Outlet,
) -> Result<Arc<View>, Failure> {
    let mut due = pin!(async {
        shared.await_offset(offset + 1).await;
        shared.feed.await_tick(interval).await
    });
    loop {
        match outlet.wait(timeout(HEARTBEAT, &mut due)).await? {
            Ok(tick) => return Ok(shared.view_since(tick)),
            Err(_) => outlet.send(PageWriter::default().finish(offset, false, true)).await?,
        }
    }
}

async fn pull(shared: &Shared, request: ScanRequest, outlet: &mut Outlet) -> Result<(), Failure> {
    if !request.allow_stale {
        outlet.wait(unless(shared, |status| status != Status::Serving, catch_up(shared))).await??;
    } else if !shared.core.lock().condition.caught_up {
        return Err(unavailable(Status::Recovering));
    }
    let step = Step::whole(shared.expiring_view(), request.key_prefix.into());
    let mut next = Some(0);
    while let Some(from) = next {
        let page = step.page(from).await;
        let _payload = outlet.count(&page.frame)?;
        shared.metrics.live_bytes.inc_by(page.frame.len() as u64);
        while_kept(step.oldest_view(), outlet.send_in_time(page.frame)).await?;
        next = page.next;
    }
    shared.metrics.scans_finished.inc();
    Ok(())
}

/// Returns once this replica has applied every write that was acknowledged before the call. It writes a barrier.
pub async fn catch_up(shared: &Shared) -> Result<(), Failure> {
    let applied = timeout(CATCH_UP_LIMIT, shared.await_barrier()).await;
    applied.map_err(|_| Failure::unavailable("the replica cannot prove that it is up to date"))
}
