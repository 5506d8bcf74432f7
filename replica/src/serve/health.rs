//! The replica's status, as gRPC's health service and as the errors of calls.

use std::time::Duration;

use kafkatable::{Kind, grpc, wire};
use kafkatable_machine::{Refusal, Status};
use tonic_health::{ServingStatus, server::HealthReporter};

use crate::shared::Shared;

/// A call that comes during start-up waits this long for it to end.
const START_WAIT: Duration = Duration::from_secs(3);

pub async fn follow_health(reporter: HealthReporter, shared: &Shared) {
    let (mut status, kind) = (shared.driver.status(), shared.config.kind);
    // The reporter starts out as serving, so it is set before any call is taken.
    let first = *status.borrow_and_update();
    report_health(&reporter, kind, first).await;
    tokio::spawn(async move {
        while status.changed().await.is_ok() {
            let now = *status.borrow_and_update();
            report_health(&reporter, kind, now).await;
        }
    });
}

async fn report_health(reporter: &HealthReporter, kind: Kind, status: Status) {
    let health = if status == Status::Serving { ServingStatus::Serving } else { ServingStatus::NotServing };
    let own = match kind {
        Kind::Counters => wire::kafka_table_server::SERVICE_NAME,
        Kind::Strings => wire::kafka_table_strings_server::SERVICE_NAME,
    };
    for service in ["", own, wire::kafka_table_live_server::SERVICE_NAME] {
        reporter.set_service_status(service, health).await;
    }
}

/// Waits a little for a recovery to end, since a client takes an open port for a ready replica.
pub async fn await_recovery(shared: &Shared) {
    let mut status = shared.driver.status();
    _ = tokio::time::timeout(START_WAIT, status.wait_for(|&status| status != Status::Recovering)).await;
}

#[cold]
pub fn refuse(refusal: Refusal) -> tonic::Status {
    tonic::Status::new(grpc::code(refusal.code()), refusal.to_string())
}
