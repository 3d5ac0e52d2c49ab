//! JSON-RPC as Codex speaks it: one message per line, and no `jsonrpc` field required.

use std::{borrow::Cow, fmt::Display};

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, value::RawValue};

use crate::{MAX_MESSAGE_BYTES, now_ms};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, expecting = "a string or an integer")]
pub enum RequestId {
    Number(i64),
    Text(String),
}

/// A refusal. Its message gives the cause and, after a semicolon, the way out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: i64,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

impl Error {
    pub const MALFORMED: i64 = -32700;
    pub const INVALID: i64 = -32600;
    pub const UNSUPPORTED: i64 = -32601;
    pub const FAILED: i64 = -32000;

    /// A mistake that the caller can put right. Codex uses this code for bad parameters too.
    pub fn invalid(message: impl Display) -> Self {
        Self { code: Self::INVALID, message: message.to_string(), data: None }
    }

    /// A failure that is not the caller's fault.
    pub fn failed(message: impl Display) -> Self {
        Self { code: Self::FAILED, ..Self::invalid(message) }
    }

    pub fn unsupported(method: &str) -> Self {
        Self { code: Self::UNSUPPORTED, ..Self::invalid(format_args!("method not found: {method}")) }
    }

    pub fn too_long() -> Self {
        let limit = MAX_MESSAGE_BYTES >> 20;
        Self::invalid(format_args!("the message is over the limit of {limit} MiB; send large content as a file path"))
    }
}

/// One message, borrowed from its line. Absent or null `params` read as `{}`.
#[derive(Debug)]
pub enum Message<'a> {
    Request {
        id: RequestId,
        method: Cow<'a, str>,
        params: &'a RawValue,
    },
    Notification {
        method: Cow<'a, str>,
        params: &'a RawValue,
    },
    /// `id` is `None` when the other side could not read the request.
    Response {
        id: Option<RequestId>,
        result: Result<&'a RawValue, Error>,
    },
}

#[derive(Deserialize)]
struct Envelope<'a> {
    id: Option<RequestId>,
    #[serde(borrow)]
    method: Option<Cow<'a, str>>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    result: Option<&'a RawValue>,
    error: Option<Error>,
}

/// Tells `"result": null` from no result.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

impl<'a> Message<'a> {
    /// A line that is no message gives the error to answer with, and the request's id if it has one.
    pub fn parse(line: &'a [u8]) -> Result<Self, (Option<RequestId>, Error)> {
        let envelope: Envelope<'a> = serde_json::from_slice(line).map_err(|error| explain(line, &error))?;
        let params = envelope.params.unwrap_or_else(|| serde_json::from_str("{}").expect("an empty object is JSON"));
        match (envelope.method, envelope.id, envelope.result, envelope.error) {
            (Some(method), Some(id), ..) => Ok(Self::Request { id, method, params }),
            (Some(method), None, ..) => Ok(Self::Notification { method, params }),
            (None, id, _, Some(error)) => Ok(Self::Response { id, result: Err(error) }),
            (None, id, Some(result), None) => Ok(Self::Response { id, result: Ok(result) }),
            (None, id, None, None) => Err((id, Error::invalid("missing field `method`"))),
        }
    }
}

/// Reads a bad line again, slowly, to name the field at fault.
fn explain(line: &[u8], error: &serde_json::Error) -> (Option<RequestId>, Error) {
    #[derive(Deserialize)]
    struct Identified {
        id: RequestId,
    }
    if !error.is_data() {
        let error = Error::invalid(format_args!("malformed JSON: {error}; send one JSON object per line"));
        return (None, Error { code: Error::MALFORMED, ..error });
    }
    let traced = serde_path_to_error::deserialize::<_, Envelope<'_>>(&mut serde_json::Deserializer::from_slice(line));
    let cause = traced.err().map_or_else(|| error.to_string(), |traced| traced.to_string());
    let id = serde_json::from_slice::<Identified>(line).ok().map(|message| message.id);
    (id, Error::invalid(format_args!("invalid message: {cause}")))
}

/// Reads a method's parameters; the error names the field at fault.
pub fn parse_params<'a, T: Deserialize<'a>>(params: &'a RawValue) -> Result<T, Error> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(params.get())).map_err(|error| {
        let cause = error.to_string();
        // The position is within `params`, which is no place in the line that the client sent.
        let cause = cause.rsplit_once(" at line ").map_or(cause.as_str(), |(cause, _)| cause);
        Error::invalid(format_args!("invalid params: {cause}"))
    })
}

fn encode_line(message: &impl Serialize) -> Bytes {
    let mut line = serde_json::to_vec(message).expect("maps have string keys and paths are UTF-8");
    line.push(b'\n');
    line.into()
}

pub fn encode_request(id: &RequestId, method: &str, params: &(impl Serialize + ?Sized)) -> Bytes {
    #[derive(Serialize)]
    struct Request<'a, P: ?Sized> {
        id: &'a RequestId,
        method: &'a str,
        params: &'a P,
    }
    encode_line(&Request { id, method, params })
}

pub fn encode_notification(method: &str, params: &(impl Serialize + ?Sized)) -> Bytes {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Notification<'a, P: ?Sized> {
        method: &'a str,
        params: &'a P,
        emitted_at_ms: i64,
    }
    encode_line(&Notification { method, params, emitted_at_ms: now_ms() })
}

pub fn encode_response<T: Serialize>(id: Option<&RequestId>, result: &Result<T, Error>) -> Bytes {
    #[derive(Serialize)]
    struct Response<'a, T> {
        id: Option<&'a RequestId>,
        #[serde(skip_serializing_if = "Option::is_none")]
        result: Option<&'a T>,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<&'a Error>,
    }
    encode_line(&Response { id, result: result.as_ref().ok(), error: result.as_ref().err() })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_wrong_field_is_named_and_the_id_is_kept() {
        let (id, error) = Message::parse(br#"{"id":7,"method":5}"#).unwrap_err();
        assert_eq!(id, Some(RequestId::Number(7)));
        assert!(error.message.contains("method"), "{error}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_request_reads_back_whole_and_no_part_of_it_reads(id: String, name: String, text: String, cut: prop::sample::Index) {
            let line = encode_request(&RequestId::Text(id.clone()), &name, &[&text]);
            prop_assert_eq!(line.iter().filter(|&&byte| byte == b'\n').count(), 1);
            let Ok(Message::Request { id: read, method, params }) = Message::parse(&line) else { panic!("not a request") };
            prop_assert_eq!((read, &*method, parse_params(params).unwrap()), (RequestId::Text(id), &*name, [text]));
            prop_assert!(Message::parse(&line[..cut.index(line.len() - 1)]).is_err());
        }
    }
}
