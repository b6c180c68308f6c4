//! How a job ended, which is all that the exit status of a command depends on.

use std::process::ExitCode;

use serde::Serialize;

/// How a job ended. The order is by weight: several jobs end as the greatest of theirs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// All that was asked for was checked, and nothing is wrong.
    #[default]
    Holds,
    /// No verdict was reached. This never counts as a pass.
    Undecided,
    /// The input or the request is not valid.
    BadInput,
    /// What was checked is wrong.
    Fault,
}

impl Status {
    /// 0 if it holds, 1 for a fault, 2 for bad input and 3 if it is undecided.
    pub fn exit_code(self) -> u8 {
        match self {
            Status::Holds => 0,
            Status::Fault => 1,
            Status::BadInput => 2,
            Status::Undecided => 3,
        }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> ExitCode {
        status.exit_code().into()
    }
}

/// The verdict of a job that ran to its end, with what it found. As JSON it is `status` and the fields of `T`.
///
/// A job that stops short gives a [`Report`](super::Report) instead.
#[derive(Clone, Debug, Serialize)]
#[must_use]
pub struct Outcome<T = ()> {
    status: Status,
    /// What the verdict rests on, or what the job made.
    #[serde(flatten)]
    pub details: T,
}

impl Outcome {
    /// For a job that judges nothing, such as printing a script, and has done its work.
    pub const DONE: Outcome = Outcome::holds(());
}

impl<T> Outcome<T> {
    /// A verdict with its details.
    pub const fn new(status: Status, details: T) -> Outcome<T> {
        Outcome { status, details }
    }

    /// For a job that would have stopped short at anything wrong.
    pub const fn holds(details: T) -> Outcome<T> {
        Outcome::new(Status::Holds, details)
    }

    /// The verdict on several parts. None if there are no parts, since checking nothing is no pass.
    pub fn worst_of(statuses: impl IntoIterator<Item = Status>, details: T) -> Option<Outcome<T>> {
        Some(Outcome::new(statuses.into_iter().max()?, details))
    }

    /// The verdict on several jobs, which is undecided if there are none.
    pub fn of_all(parts: Vec<Outcome<T>>) -> Outcome<Vec<Outcome<T>>> {
        Outcome::new(parts.iter().map(Outcome::status).max().unwrap_or(Status::Undecided), parts)
    }

    /// The verdict.
    pub fn status(&self) -> Status {
        self.status
    }

    /// The same verdict, with other details.
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Outcome<U> {
        Outcome::new(self.status, change(self.details))
    }
}

#[cfg(test)]
mod tests {
    use super::Status::*;
    use super::*;

    #[test]
    fn several_jobs_end_as_the_worst_and_none_is_no_pass() {
        for (parts, exit_code) in [
            (&[][..], 3),
            (&[Holds, Holds], 0),
            (&[Holds, Undecided], 3),
            (&[BadInput, Undecided], 2),
            (&[BadInput, Fault, Undecided], 1),
        ] {
            let all = Outcome::of_all(parts.iter().map(|&status| Outcome::new(status, ())).collect());
            assert_eq!(all.status().exit_code(), exit_code, "{parts:?}");
        }
        assert!(Outcome::worst_of([], ()).is_none());
    }

    #[test]
    fn json_has_the_status_beside_the_details() {
        let outcome = Outcome::new(BadInput, serde_json::json!({ "files": 2 }));
        assert_eq!(serde_json::to_string(&outcome).unwrap(), r#"{"status":"bad-input","files":2}"#);
    }
}
