//! The process's one connection to the server, and all else that its threads share.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::errors::{Error, Result};
use crate::memory::Allocations;
use crate::modules::Code;
use crate::protocol::{self, Call, Gpu, Reply, Request};
use crate::streams::Handles;
use crate::system;

/// Sends a request, and takes apart the one kind of reply that it can have.
macro_rules! ask {
    ($client:expr, $request:expr, $variant:ident { $($field:ident),* }) => {
        match $client.call($request) {
            Ok($crate::protocol::Reply::$variant { $($field),* }) => Ok(($($field),*)),
            other => Err(other.err().unwrap_or($crate::errors::Error::UNKNOWN)),
        }
    };
}

pub(crate) use ask;

#[derive(Default)]
pub(crate) struct Client {
    connection: Option<BufReader<UnixStream>>,
    session: u64,
    /// The connection is the parent's. Held open, it keeps the session alive until this process has joined that.
    is_forked: bool,
    is_lost: bool,
    gpu: Option<Gpu>,
    pub(crate) allocations: Allocations,
    pub(crate) code: Code,
    pub(crate) handles: Handles,
    /// Of a kernel that stopped. Programs look for that when they next synchronize.
    pub(crate) kernel_error: Option<Error>,
}

static CLIENT: LazyLock<Mutex<Client>> = LazyLock::new(|| {
    unsafe { system::pthread_atfork(before_fork, after_fork, after_fork_in_child) };
    Mutex::default()
});

pub(crate) fn client() -> MutexGuard<'static, Client> {
    CLIENT.lock().unwrap_or_else(PoisonError::into_inner)
}

// A fork waits for any call by another thread, or else the child would inherit a lock that nobody releases.
thread_local!(static HELD: Cell<Option<MutexGuard<'static, Client>>> = const { Cell::new(None) });

extern "C" fn before_fork() {
    let _ = HELD.try_with(|held| held.set(Some(client())));
}

extern "C" fn after_fork() {
    let _ = HELD.try_with(Cell::take);
}

extern "C" fn after_fork_in_child() {
    if let Ok(Some(mut client)) = HELD.try_with(Cell::take) {
        client.is_forked = true;
        client.allocations.inherit();
    }
}

fn exchange(connection: &mut BufReader<UnixStream>, stack: Vec<u64>, request: Request) -> io::Result<Reply> {
    protocol::send(connection.get_ref(), &Call { stack, request })?;
    protocol::receive(connection)
}

impl Client {
    fn connected(&mut self) -> io::Result<&mut BufReader<UnixStream>> {
        if self.connection.is_none() || self.is_forked {
            let folder = File::open(system::own_folder().ok_or(io::ErrorKind::NotFound)?)?;
            let mut connection = BufReader::new(UnixStream::connect(protocol::socket_in(&folder))?);
            let hello = Request::Hello { process: std::process::id(), session: self.session };
            let Reply::Handle { handle } = exchange(&mut connection, Vec::new(), hello)? else {
                return Err(io::ErrorKind::InvalidData.into());
            };
            (self.connection, self.session, self.is_forked) = (Some(connection), handle, false);
        }
        self.connection.as_mut().ok_or(io::ErrorKind::NotConnected.into())
    }

    pub(crate) fn call(&mut self, request: Request) -> Result<Reply> {
        if self.is_lost {
            return Err(Error::NO_DEVICE);
        }
        match self.connected().and_then(|connection| exchange(connection, system::stack(), request)) {
            Ok(Reply::Failed { failure }) => Err(failure.into()),
            Ok(reply) => Ok(reply),
            Err(error) => {
                system::complain(&format!("the model cannot be reached, so there is no GPU: {error}"));
                self.is_lost = true;
                Err(Error::NO_DEVICE)
            }
        }
    }

    pub(crate) fn tell(&mut self, request: Request) -> Result {
        self.call(request).map(drop)
    }

    pub(crate) fn gpu(&mut self) -> Result<Gpu> {
        if let Some(gpu) = &self.gpu {
            return Ok(gpu.clone());
        }
        let image = self.code.own_image();
        let gpu = ask!(self, Request::Describe { image }, Gpu { gpu })?;
        Ok(self.gpu.insert(gpu).clone())
    }

    /// Makes the run undecided.
    pub(crate) fn lacks(&mut self, what: impl Into<String>) -> Error {
        let _ = self.tell(Request::Unsupported { what: what.into() });
        Error::NOT_SUPPORTED
    }

    /// Reports a fault, and gives `error` back.
    pub(crate) fn misuse(&mut self, what: impl Into<String>, error: Error) -> Error {
        let _ = self.tell(Request::Misuse { what: what.into() });
        error
    }
}
