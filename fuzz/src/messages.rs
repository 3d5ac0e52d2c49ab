//! JSON-RPC lines, from a client or from Codex, and the types that are read out of them.

use bytes::BytesMut;
use serde_json::value::RawValue;
use tieline_protocol::{
    Delta, Fields, Item, Line, LineCodec, Message, Settings, SettingsChange, Stream, Thread, TokenUsage, Turn,
    encode_request, encode_response, to_json,
};
use tokio_util::codec::Decoder;

const MAX_LINE_BYTES: usize = 1000;

pub fn read(input: &[u8]) {
    let lines = split(input, usize::MAX);
    assert_eq!(lines, split(input, 7), "the lines depend on how the bytes arrive");
    for line in lines {
        let Line::Text(line) = line else { continue };
        let (message, written) = (
            Message::parse(&line),
            match Message::parse(&line) {
                Ok(Message::Request { id, method, params }) => encode_request(&id, &method, params),
                Ok(Message::Response { id, result }) => encode_response(id.as_ref(), &result),
                Ok(Message::Notification { method, params }) => {
                    read_params(&method, params);
                    continue;
                }
                Err(_) => continue,
            },
        );
        match (message.unwrap(), Message::parse(&written).unwrap()) {
            (Message::Request { id, method, params }, Message::Request { id: same, method: too, params: also }) => {
                assert_eq!((id, &method, params.get()), (same, &too, also.get()));
                read_params(&method, params);
            }
            (Message::Response { id, .. }, Message::Response { id: same, .. }) => assert_eq!(id, same),
            changed => panic!("{changed:?}"),
        }
    }
}

fn split(input: &[u8], piece: usize) -> Vec<Line> {
    let (mut codec, mut buffer, mut lines) = (LineCodec::new(MAX_LINE_BYTES), BytesMut::new(), Vec::new());
    for bytes in input.chunks(piece) {
        buffer.extend_from_slice(bytes);
        lines.extend(std::iter::from_fn(|| codec.decode(&mut buffer).unwrap()));
    }
    lines.extend(std::iter::from_fn(|| codec.decode_eof(&mut buffer).unwrap()));
    lines
}

fn read_params(method: &str, params: &RawValue) {
    if let Some((thread, delta)) = Delta::parse(method, params) {
        let line = format!("{}{}}}}}", delta.opening(&thread), &to_json(&delta.text).get()[1..]);
        let Ok(Message::Notification { method, params }) = Message::parse(line.as_bytes()) else { panic!("{line}") };
        assert_eq!(
            Delta::parse(&method, params).map(|(thread, delta)| (thread, delta.text)),
            Some((thread, delta.text))
        );
    }
    let fields = Fields::split(params);
    if let Some(item) = fields.get::<Item>("item") {
        crate::transcripts::use_item(&item.extended(Stream::Summary(1), "more").abandoned().bounded());
    }
    if let Some(TokenUsage { total, last, .. }) = fields.get("tokenUsage") {
        assert!(total.since(last).total_tokens <= total.total_tokens);
    }
    // The store must be able to read what it was given.
    if let Some(turn) = fields.get::<Turn>("turn") {
        Fields::default().with("turn", turn).get::<Turn>("turn").unwrap();
    }
    if let Some(thread) = fields.get::<Thread>("thread") {
        Fields::default().with("thread", thread).get::<Thread>("thread").unwrap();
    }
    if let Ok(change) = fields.parse::<SettingsChange>() {
        let mut settings = fields.get::<Settings>("threadSettings").unwrap_or_default();
        settings.apply(&change, "/project".as_ref());
        Fields::of(&settings).parse::<Settings>().unwrap();
    }
}
