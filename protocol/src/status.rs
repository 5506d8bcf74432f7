//! gRPC's status codes, for the crates that have no gRPC library.

use strum::{FromRepr, IntoStaticStr, VariantArray};

/// How a call ended. Each has the number that gRPC gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromRepr, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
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
    pub fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied()
    }

    /// A number that gRPC does not define gives [`Unknown`](Self::Unknown).
    #[inline]
    pub fn from_number(number: i32) -> Self {
        usize::try_from(number).ok().and_then(Self::from_repr).unwrap_or(Self::Unknown)
    }

    /// As the `status` column of a history has it.
    #[inline]
    pub fn name(self) -> &'static str {
        self.into()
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

    #[test]
    fn the_names_are_those_that_stored_histories_have() {
        assert_eq!(
            StatusCode::all().map(StatusCode::name).collect::<Vec<_>>().join(" "),
            "ok cancelled unknown invalid_argument deadline_exceeded not_found already_exists permission_denied \
             resource_exhausted failed_precondition aborted out_of_range unimplemented internal unavailable data_loss \
             unauthenticated"
        );
    }
}
