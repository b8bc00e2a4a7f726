//! Decides whether a failed call is tried again, and after how long.

use std::error::Error as _;
use std::time::Duration;

use bazel_remote_apis::google::{protobuf, rpc};
use prost::Message;
use tonic::{Code, Status};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// For faults that the server itself reports. Waiting seldom cures those.
const REPEATS: u32 = 3;

/// Whether the server could not be reached or is too busy, as opposed to having refused.
pub fn is_away(status: &Status) -> bool {
    // Only a status that was made here, from a broken connection, has a source.
    status.source().is_some()
        || matches!(status.code(), Code::Unavailable | Code::ResourceExhausted)
}

/// The pause after `failures` earlier failures that took `spent` in all. None means giving up.
pub fn pause(
    status: &Status,
    failures: u32,
    spent: Duration,
    patience: Duration,
) -> Option<Duration> {
    let usual = (FIRST_PAUSE * 2_u32.pow(failures.min(10))).min(LONGEST_PAUSE);
    let left = patience.saturating_sub(spent);
    if let Some(asked) = asked_pause(status) {
        return Some(asked.max(usual)).filter(|&pause| pause <= left);
    }
    if is_away(status) {
        return (!left.is_zero()).then(|| usual.min(left));
    }
    let may_pass = matches!(
        status.code(),
        Code::Aborted | Code::Cancelled | Code::DeadlineExceeded | Code::Internal | Code::Unknown
    );
    (may_pass && failures < REPEATS).then_some(usual)
}

/// A status inside a reply, in the form that a failed call has.
pub fn check(status: Option<&rpc::Status>) -> Result<(), Status> {
    match status {
        Some(status) if status.code != 0 => Err(Status::with_details(
            Code::from_i32(status.code),
            &status.message,
            status.encode_to_vec().into(),
        )),
        _ => Ok(()),
    }
}

/// `google.rpc.RetryInfo`.
#[derive(Message)]
struct RetryInfo {
    #[prost(message, optional, tag = "1")]
    retry_delay: Option<protobuf::Duration>,
}

fn asked_pause(status: &Status) -> Option<Duration> {
    let details = rpc::Status::decode(status.details()).ok()?.details;
    let info = details
        .iter()
        .find(|detail| detail.type_url.ends_with("/google.rpc.RetryInfo"))?;
    let delay = RetryInfo::decode(&info.value[..]).ok()?.retry_delay?;
    Duration::try_from_secs_f64(delay.seconds as f64 + f64::from(delay.nanos) / 1e9).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn tries(status: &Status) -> u32 {
        let (mut failures, mut spent) = (0, Duration::ZERO);
        while let Some(wait) = pause(status, failures, spent, MINUTE) {
            (failures, spent) = (failures + 1, spent + wait);
        }
        failures + 1
    }

    #[test]
    fn only_what_may_pass_is_tried_again() {
        use Code::*;
        for code in [
            InvalidArgument,
            NotFound,
            PermissionDenied,
            Unauthenticated,
            FailedPrecondition,
        ] {
            assert_eq!(tries(&Status::new(code, "")), 1, "{code}");
        }
        assert_eq!(tries(&Status::internal("")), 1 + REPEATS);
        assert_eq!(tries(&Status::unavailable("")), 18);
    }

    #[test]
    fn the_server_may_name_the_pause() {
        let retry_delay = Some(protobuf::Duration {
            seconds: 25,
            nanos: 0,
        });
        let status = rpc::Status {
            code: Code::FailedPrecondition as i32,
            message: String::new(),
            details: vec![protobuf::Any {
                type_url: "type.googleapis.com/google.rpc.RetryInfo".to_owned(),
                value: RetryInfo { retry_delay }.encode_to_vec(),
            }],
        };
        let status = check(Some(&status)).unwrap_err();
        assert_eq!(
            pause(&status, 0, Duration::ZERO, MINUTE),
            Some(Duration::from_secs(25))
        );
        assert_eq!(tries(&status), 3);
    }
}
