//! What the Python package needs beyond HIP.

use std::ffi::{c_char, c_void};

use crate::client::{ask, client};
use crate::errors::{Error, Result, give, require, text};
use crate::protocol::{Bytes, Request};

/// Is shown some JSON, which lasts for the call.
type Receiver = Option<extern "C" fn(*const c_void, usize)>;

fn show(request: Request, receiver: Receiver) -> Result {
    let json = ask!(client(), request, Data { bytes })?.0;
    receiver.map(|receiver| receiver(json.as_ptr().cast(), json.len())).ok_or(Error::INVALID_VALUE)
}

calls! {
    fn wavecheckRename(address: u64, name: *const c_char) {
        let mut client = client();
        let address = client.allocations.at(address).ok_or(Error::INVALID_VALUE)?.address;
        client.tell(Request::Rename { address, name: text(name)? })
    }
    /// As `hipModuleLoadData`, for an image that may be cut short.
    fn wavecheckLoad(to: *mut u64, image: *const u8, size: usize) {
        require(!image.is_null())?;
        give(to, client().load(Bytes(std::slice::from_raw_parts(image, size).to_vec()))?)
    }
    fn wavecheckTakeFindings(receiver: Receiver) { show(Request::TakeFindings, receiver) }
    fn wavecheckFindings(cursor: u64, receiver: Receiver) { show(Request::Findings { cursor }, receiver) }
    fn wavecheckSignatures(module: u64, receiver: Receiver) { show(Request::Signatures { module }, receiver) }
}
