//! Serves one call on one connection.

use std::io;
use std::sync::Arc;

use interprocess::local_socket::tokio::Stream;
use interprocess::local_socket::traits::StreamCommon;
use reeve_api::{Call, IpcCodec, Request, ServerHello, VERSION};
use reeve_model::{Code, Result};

use crate::context::ServiceContext;
use crate::handlers::dispatch_request;
use crate::lifecycle::ActivityGuard;

pub async fn serve_connection(context: Arc<ServiceContext>, stream: Stream, activity: ActivityGuard) -> io::Result<()> {
    let is_trusted = is_outside_workers(&stream);
    let (mut codec, mut close_detector) = (IpcCodec::new(&stream), IpcCodec::new(&stream));
    codec.send_json(&ServerHello { version: VERSION.into() }).await?;
    let request: Request = match codec.receive_json().await {
        Ok(request) => request,
        Err(error) => {
            return codec.send_json(&Result::<()>::Err(Code::BadRequest.with_message(error.to_string()))).await;
        }
    };
    let (is_read_only, is_stop) = (request.call.is_read_only(), matches!(request.call, Call::Stop | Call::Retire));
    let result = if is_trusted {
        tokio::select! {
            result = dispatch_request(&context, request, &mut codec) => result,
            () = close_detector.wait_for_close(), if is_read_only => return Ok(()),
        }
    } else {
        tracing::warn!("refused a connection from a worker");
        Err(Code::PolicyDenied.with_message("a worker may not call the service that supervises it"))
    };
    codec.send_json(&result).await?;
    drop(activity);
    if is_stop && result.is_ok() {
        // The client treats the end of the connection as the end of the process.
        close_detector.wait_for_close().await;
    }
    Ok(())
}

/// Whether the peer is known not to be in a worker's process tree, from where it could approve its own requests.
fn is_outside_workers(stream: &Stream) -> bool {
    match stream.peer_creds().ok().and_then(|peer| peer.pid()) {
        // The peer is outside this PID namespace, so it is no descendant.
        Some(0) => true,
        Some(pid) => reeve_platform::is_descendant(pid as _) == Some(false),
        None => false,
    }
}
