//! Whether a replica serves, and if not, why.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Recovering,
    Serving,
    KafkaAway,
    WritesFail,
    Behind,
    Stopping,
}

impl Status {
    /// Until a replica has recovered, its flags have not been held against Kafka, and wrong ones would mislead clients.
    pub fn may_describe(self) -> bool {
        !matches!(self, Self::Recovering | Self::Stopping)
    }

    /// What a client is told whose call ends without an answer.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Recovering => "the replica is recovering its state",
            Self::KafkaAway => "the replica cannot reach Kafka",
            Self::WritesFail => "the replica cannot write to Kafka",
            Self::Behind => "the replica is too far behind the log",
            Self::Stopping => "the replica is stopping",
            Self::Serving => "the outcome is unknown",
        }
    }
}
