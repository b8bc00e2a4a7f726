//! Cancels operations that nobody waits for any more, so that they do not hold workers for hours.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use bazel_remote_apis::google::longrunning::CancelOperationRequest;
use bazel_remote_apis::google::longrunning::operations_client::OperationsClient;
use signal_hook::consts::{SIGINT, SIGTERM};
use tokio::runtime::Handle;

use super::connection::{Connection, Service, within};
use crate::threads::hold;

/// Servers need not offer cancelling, and an interrupted user will not wait for one that is away.
const GRACE: Duration = Duration::from_secs(2);

struct Pending {
    name: String,
    service: Service,
    runtime: Handle,
}

static PENDING: Mutex<Vec<Pending>> = Mutex::new(Vec::new());

/// An operation that is cancelled when this is dropped unfinished, or when a signal ends `builder`.
pub struct Watch {
    pub name: String,
}

impl Watch {
    pub fn new(connection: &Connection, name: String) -> Self {
        static LISTEN: Once = Once::new();
        LISTEN.call_once(listen);
        hold(&PENDING).push(Pending {
            name: name.clone(),
            service: connection.service(),
            runtime: connection.runtime.handle().clone(),
        });
        Self { name }
    }

    pub fn finish(self) {
        self.take();
    }

    fn take(&self) -> Vec<Pending> {
        hold(&PENDING)
            .extract_if(.., |pending| pending.name == self.name)
            .collect()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        cancel(&self.take());
    }
}

fn cancel(operations: &[Pending]) {
    std::thread::scope(|scope| {
        for pending in operations {
            scope.spawn(|| {
                let mut client = OperationsClient::new(pending.service.clone());
                let name = pending.name.clone();
                let call = within(
                    GRACE,
                    client.cancel_operation(CancelOperationRequest { name }),
                );
                pending.runtime.block_on(call).is_ok()
            });
        }
    });
}

fn listen() {
    let caught = Arc::new(AtomicUsize::new(0));
    for signal in [SIGINT, SIGTERM] {
        // Without the handler the signal still ends the process, only without cancelling.
        let _ = signal_hook::flag::register_usize(signal, caught.clone(), signal as usize);
    }
    std::thread::spawn(move || {
        while caught.load(Ordering::Relaxed) == 0 {
            std::thread::sleep(Duration::from_millis(50));
        }
        // The lock is kept, so that no step takes its cancelling for a fault and starts again.
        let pending = hold(&PENDING);
        cancel(&pending);
        let signal = caught.load(Ordering::Relaxed) as i32;
        let _ = signal_hook::low_level::emulate_default_handler(signal);
        std::process::exit(128 + signal);
    });
}
