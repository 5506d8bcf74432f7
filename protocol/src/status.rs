//! gRPC's status codes, for the crates that have no gRPC library.

/// How a call ended. Each has the number that gRPC gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatusCode {
    Ok,
    Cancelled,
    Unknown,
    InvalidArgument,
    DeadlineExceeded,
    NotFound,
    AlreadyExists,
    PermissionDenied,
    ResourceExhausted,
    FailedPrecondition,
    Aborted,
    OutOfRange,
    Unimplemented,
    Internal,
    Unavailable,
    DataLoss,
    Unauthenticated,
}

impl StatusCode {
    /// In the order of their numbers, each with its name in a history.
    const ALL: [(Self, &'static str); 17] = [
        (Self::Ok, "ok"),
        (Self::Cancelled, "cancelled"),
        (Self::Unknown, "unknown"),
        (Self::InvalidArgument, "invalid_argument"),
        (Self::DeadlineExceeded, "deadline_exceeded"),
        (Self::NotFound, "not_found"),
        (Self::AlreadyExists, "already_exists"),
        (Self::PermissionDenied, "permission_denied"),
        (Self::ResourceExhausted, "resource_exhausted"),
        (Self::FailedPrecondition, "failed_precondition"),
        (Self::Aborted, "aborted"),
        (Self::OutOfRange, "out_of_range"),
        (Self::Unimplemented, "unimplemented"),
        (Self::Internal, "internal"),
        (Self::Unavailable, "unavailable"),
        (Self::DataLoss, "data_loss"),
        (Self::Unauthenticated, "unauthenticated"),
    ];

    pub fn all() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().map(|(code, _)| code)
    }

    /// A number that gRPC does not define gives [`Unknown`](Self::Unknown).
    #[inline]
    pub fn from_number(number: i32) -> Self {
        usize::try_from(number).ok().and_then(|number| Self::ALL.get(number)).map_or(Self::Unknown, |&(code, _)| code)
    }

    /// As the `status` column of a history has it.
    #[inline]
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// Whether the replica turned the request down without running it, as any other replica would.
    pub fn is_final(self) -> bool {
        use StatusCode::*;
        matches!(
            self,
            InvalidArgument | OutOfRange | Unimplemented | Unauthenticated | PermissionDenied | FailedPrecondition
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_code_is_listed_under_its_own_number() {
        assert!(StatusCode::all().map(|code| code as i32).eq(0..17));
        assert_eq!(
            [14, 17, -1].map(|number| StatusCode::from_number(number).name()),
            ["unavailable", "unknown", "unknown"]
        );
    }
}
