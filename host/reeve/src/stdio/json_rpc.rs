//! The standard streams for a JSON-RPC SDK. The SDKs drop a message that they cannot parse, or answer it without its
//! id, so that the client waits for ever; and ACP's reads a line of any length. Such messages are refused here.

use std::io::{self, Cursor};

use futures_util::stream;
use reeve_model::text::head;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::mpsc;
use tokio_util::io::StreamReader;

use super::messages::{Envelope, InvalidMessage, read_messages};

const BUFFER_BYTES: usize = 64 << 10;
const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;

/// The SDK's input and output, and the work of copying the output to stdout in batches. That ends when the SDK has
/// dropped its output. `Request` is the type as which the SDK parses a request.
pub fn open_json_rpc<Request: DeserializeOwned>(
    max_message_bytes: usize,
) -> (impl AsyncRead + Send + Unpin + 'static, DuplexStream, impl Future<Output = io::Result<()>>) {
    let ((input_sender, mut input), (refusal_sender, refusals)) = (mpsc::channel(1), mpsc::channel(1));
    let route = move |message: Result<Value, InvalidMessage>| {
        let (message, sender) = match message {
            Ok(message) => match check_request::<Request>(&message) {
                Ok(()) => (message, &input_sender),
                Err(error) => {
                    let problem = format!("the request is not valid: {error}");
                    (format_error(message.get("id"), INVALID_REQUEST, head(&problem, 500).as_ref()), &refusal_sender)
                }
            },
            Err(InvalidMessage { problem, is_oversized, envelope: Envelope { id, is_response } }) => {
                let code = if is_oversized { INVALID_REQUEST } else { PARSE_ERROR };
                // An invalid response fails the request that it answers.
                let sender = if is_response && id.is_some() { &input_sender } else { &refusal_sender };
                (format_error(id.as_ref(), code, &problem), sender)
            }
        };
        sender.blocking_send(format!("{message}\n")).map_err(io::Error::other)
    };
    std::thread::spawn(move || read_messages(io::stdin().lock(), max_message_bytes, route));

    let lines = stream::poll_fn(move |context| {
        input.poll_recv(context).map(|line| line.map(|line| io::Result::Ok(Cursor::new(line))))
    });
    let (output, output_reader) = tokio::io::duplex(BUFFER_BYTES);
    (StreamReader::new(lines), output, write_output(output_reader, refusals))
}

fn check_request<Request: DeserializeOwned>(message: &Value) -> serde_json::Result<()> {
    match (message.get("id"), message.get("method"), message.get("result").or(message.get("error"))) {
        (Some(_), _, None) => Request::deserialize(message).map(drop),
        (Some(_), Some(_), Some(_)) => Err(serde::de::Error::custom("it has both `method` and `result` or `error`")),
        _ => Ok(()),
    }
}

fn format_error(id: Option<&Value>, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

/// Writes each refusal between two of the SDK's lines.
async fn write_output(mut output: DuplexStream, mut refusals: mpsc::Receiver<String>) -> io::Result<()> {
    let (_, mut stdout) = rmcp::transport::io::stdio_pipes();
    let (mut buffer, mut is_at_line_start) = (Vec::with_capacity(BUFFER_BYTES), true);
    loop {
        buffer.clear();
        tokio::select! {
            biased;
            Some(refusal) = refusals.recv(), if is_at_line_start => buffer.extend(refusal.bytes()),
            byte_count = output.read_buf(&mut buffer) => if byte_count? == 0 { return Ok(()) },
        }
        is_at_line_start = buffer.ends_with(b"\n");
        stdout.write_all(&buffer).await?;
        stdout.flush().await?;
    }
}
