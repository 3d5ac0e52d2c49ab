//! Watches the bytes in both directions, to know which requests to fail if the hub is lost.

use std::sync::{Arc, Mutex, MutexGuard};

use bytes::BytesMut;
use serde_json::value::RawValue;
use tieline_protocol::{Error, Line, LineCodec, Message, RequestId, encode_response};
use tokio_util::codec::Decoder;

/// The most that one read takes, and that a buffer keeps once it is empty.
pub const CHUNK_BYTES: usize = 64 << 10;

/// Is shown the method and parameters of each request.
pub type Observer = Arc<dyn Fn(&str, &RawValue) + Send + Sync>;

#[derive(Clone, Default)]
struct Pending(Arc<Mutex<Vec<RequestId>>>);

impl Pending {
    fn ids(&self) -> MutexGuard<'_, Vec<RequestId>> {
        self.0.lock().expect("nothing panics while holding it")
    }
}

/// The client's side. It must see bytes before the hub does.
pub struct Requests {
    pending: Pending,
    codec: LineCodec,
    buffer: BytesMut,
    observer: Option<Observer>,
}

/// The hub's side. It holds back an unfinished line, so that a client never gets half a message.
pub struct Answers {
    pending: Pending,
    unfinished: BytesMut,
}

pub fn track(observer: Option<Observer>) -> (Requests, Answers) {
    let pending = Pending::default();
    let requests =
        Requests { pending: pending.clone(), codec: LineCodec::default(), buffer: BytesMut::new(), observer };
    (requests, Answers { pending, unfinished: BytesMut::new() })
}

impl Requests {
    pub fn note(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
        let grown = self.buffer.len() > CHUNK_BYTES;
        while let Ok(Some(line)) = self.codec.decode(&mut self.buffer) {
            if let Line::Text(line) = line
                && let Ok(Message::Request { id, method, params }) = Message::parse(&line)
            {
                self.pending.ids().push(id);
                self.observer.iter().for_each(|observe| observe(&method, params));
            }
        }
        if grown && self.buffer.is_empty() {
            self.buffer = BytesMut::new();
        }
    }
}

impl Answers {
    /// The whole lines that `bytes` completes.
    pub fn complete(&mut self, bytes: &[u8]) -> BytesMut {
        let Some(last) = memchr::memrchr(b'\n', bytes) else {
            self.unfinished.extend_from_slice(bytes);
            return BytesMut::new();
        };
        let mut whole = std::mem::replace(&mut self.unfinished, bytes[last + 1..].into());
        whole.extend_from_slice(&bytes[..=last]);
        let mut ids = self.pending.ids();
        if !ids.is_empty() {
            for answered in lines(&whole).filter_map(answered_id) {
                if let Some(index) = ids.iter().position(|id| *id == answered) {
                    ids.remove(index);
                }
            }
        }
        whole
    }

    /// An error line for each request that has no answer.
    pub fn fail_the_rest(&self) -> Vec<u8> {
        let lost = Err::<(), _>(Error::failed(tieline_client::Error::Lost));
        self.pending.ids().drain(..).flat_map(|id| encode_response(Some(&id), &lost)).collect()
    }
}

/// Each line that ends in `bytes`, without its line break.
pub fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', bytes).map(move |end| &bytes[std::mem::replace(&mut start, end + 1)..end])
}

/// The hub writes with [`encode_response`], so the first bytes tell, and a long answer need not be parsed.
fn answered_id(line: &[u8]) -> Option<RequestId> {
    let rest = line.strip_prefix(br#"{"id":"#)?;
    let mut values = serde_json::Deserializer::from_slice(rest).into_iter();
    let id = values.next()?.ok()?;
    (!rest[values.byte_offset()..].starts_with(br#","method":"#)).then_some(id)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use tieline_protocol::encode_request;

    use super::*;

    fn request_id() -> impl Strategy<Value = RequestId> {
        prop_oneof![(-2..3i64).prop_map(RequestId::Number), r#"[1",\\\n]{0,3}"#.prop_map(RequestId::Text)]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn each_request_gets_one_answer_wherever_the_hub_is_cut_off(
            ids in prop::collection::vec(request_id(), 1..8), piece in 1..60usize, cut: prop::sample::Index,
        ) {
            let (mut requests, mut answers) = track(None);
            let asked = Vec::from_iter(ids.iter().flat_map(|id| encode_request(id, "ask", &())));
            asked.chunks(piece).for_each(|bytes| requests.note(bytes));

            // The hub's own requests use the same ids.
            let from_hub = |id| [encode_request(id, "approve", &()), encode_response(Some(id), &Ok(1))].concat();
            let sent = Vec::from_iter(ids.iter().flat_map(from_hub));
            let arrived = sent[..cut.index(sent.len() + 1)].chunks(piece);
            let mut received = Vec::from_iter(arrived.flat_map(|bytes| answers.complete(bytes)));
            received.extend(answers.fail_the_rest());

            let answered = lines(&received).filter_map(|line| match Message::parse(line).unwrap() {
                Message::Response { id, .. } => id,
                _ => None,
            });
            prop_assert_eq!(Vec::from_iter(answered), ids);
        }
    }
}
