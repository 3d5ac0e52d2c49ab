//! Turns a client's WebSocket frames into lines as their bytes arrive.
//!
//! tungstenite's reader holds a message whole, and cannot go on after one that is too long. Passing the bytes
//! through leaves the limit to the hub, which refuses the message and keeps the connection.

use std::io::{self, Cursor};

use bytes::{Buf, BytesMut};
use tokio_tungstenite::tungstenite::protocol::frame::{
    FrameHeader,
    coding::{Control, Data, OpCode},
};
use tokio_util::codec::Decoder;

const MAX_CONTROL_BYTES: u64 = 125;

#[derive(Debug, PartialEq)]
pub enum Piece {
    /// Part of a message. The last part ends with a line break, and no other byte is one.
    Text(BytesMut),
    Ping(BytesMut),
    Close,
}

#[derive(Default)]
pub struct FrameCodec {
    frame: Option<Frame>,
    in_message: bool,
}

struct Frame {
    opcode: OpCode,
    is_final: bool,
    /// Rotated so that it starts at the next byte.
    mask: [u8; 4],
    remaining: u64,
}

impl FrameCodec {
    fn start_frame(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame>> {
        let mut cursor = Cursor::new(&buffer[..]);
        let Some((header, length)) = FrameHeader::parse(&mut cursor).map_err(io::Error::other)? else {
            return Ok(None);
        };
        buffer.advance(cursor.position() as usize);
        let in_order = match header.opcode {
            OpCode::Control(_) => header.is_final && length <= MAX_CONTROL_BYTES,
            OpCode::Data(data) => std::mem::replace(&mut self.in_message, !header.is_final) == (data == Data::Continue),
        };
        let mask = header.mask.filter(|_| in_order && !(header.rsv1 || header.rsv2 || header.rsv3));
        let mask = mask.ok_or_else(|| io::Error::other("a frame breaks the WebSocket protocol"))?;
        Ok(Some(Frame { opcode: header.opcode, is_final: header.is_final, mask, remaining: length }))
    }
}

impl Decoder for FrameCodec {
    type Item = Piece;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Piece>> {
        loop {
            if self.frame.is_none() {
                self.frame = self.start_frame(buffer)?;
            }
            let Some(frame) = &mut self.frame else { return Ok(None) };
            let length = frame.remaining.min(buffer.len() as u64);
            let ends = length == frame.remaining;
            if !ends && (length == 0 || matches!(frame.opcode, OpCode::Control(_))) {
                return Ok(None);
            }
            let mut bytes = buffer.split_to(length as usize);
            bytes.iter_mut().enumerate().for_each(|(index, byte)| *byte ^= frame.mask[index % 4]);
            frame.mask.rotate_left(bytes.len() % 4);
            frame.remaining -= length;
            let (opcode, is_final) = (frame.opcode, frame.is_final);
            self.frame.take_if(|_| ends);
            match opcode {
                OpCode::Control(Control::Ping) => return Ok(Some(Piece::Ping(bytes))),
                OpCode::Control(Control::Close) => return Ok(Some(Piece::Close)),
                OpCode::Control(_) => {}
                OpCode::Data(_) => {
                    // JSON treats the two alike: white space between values, and an error inside a string.
                    bytes.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b'\r');
                    bytes.extend((ends && is_final).then_some(b'\n'));
                    return Ok(Some(Piece::Text(bytes)));
                }
            }
        }
    }
}

/// Adds one whole frame from the server to `frames`.
pub fn encode(opcode: OpCode, payload: &[u8], frames: &mut Vec<u8>) {
    let header = FrameHeader { opcode, ..FrameHeader::default() };
    header.format(payload.len() as u64, frames).expect("a vector takes any write");
    frames.extend_from_slice(payload);
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use tokio_tungstenite::tungstenite::protocol::frame::Frame;

    use super::*;

    fn masked(mut frame: Frame, mask: [u8; 4]) -> Vec<u8> {
        let mut bytes = Vec::new();
        frame.header_mut().mask = Some(mask);
        frame.format(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn a_frame_that_is_unmasked_or_out_of_order_is_an_error() {
        let mut unmasked = Vec::new();
        encode(OpCode::Data(Data::Text), b"{}", &mut unmasked);
        let stray = masked(Frame::message("{}", OpCode::Data(Data::Continue), true), [1; 4]);
        for bytes in [unmasked, stray, masked(Frame::ping(vec![0; 126]), [1; 4])] {
            assert!(FrameCodec::default().decode(&mut bytes[..].into()).is_err());
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_message_is_one_line_however_it_is_fragmented_and_read(
            messages in prop::collection::vec(prop::collection::vec("[a-zé\n]{0,150}", 1..4), 0..4),
            mask: [u8; 4], piece in 1..200usize,
        ) {
            let mut wire = Vec::new();
            for fragments in &messages {
                for (index, fragment) in fragments.iter().enumerate() {
                    let opcode = OpCode::Data(if index == 0 { Data::Text } else { Data::Continue });
                    wire.extend(masked(Frame::message(fragment.clone(), opcode, index + 1 == fragments.len()), mask));
                    wire.extend([Frame::pong("late"), Frame::ping("there?")].map(|frame| masked(frame, mask)).concat());
                }
            }

            let (mut codec, mut buffer, mut text, mut pings) = (FrameCodec::default(), BytesMut::new(), Vec::new(), 0);
            for bytes in wire.chunks(piece) {
                buffer.extend_from_slice(bytes);
                while let Some(found) = codec.decode(&mut buffer).unwrap() {
                    pings += usize::from(found == Piece::Ping("there?".into()));
                    if let Piece::Text(bytes) = found {
                        text.extend(bytes);
                    }
                }
            }

            let expected = messages.iter().map(|fragments| fragments.concat().replace('\n', "\r") + "\n");
            prop_assert_eq!(String::from_utf8(text).unwrap(), String::from_iter(expected));
            prop_assert_eq!(pings, messages.iter().map(Vec::len).sum::<usize>());
        }

        #[test]
        fn damaged_frames_read_the_same_however_they_arrive(
            damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..4), piece in 1..20usize,
        ) {
            let text = |opcode, is_final| Frame::message("a\nb", OpCode::Data(opcode), is_final);
            let frames = [text(Data::Text, false), Frame::ping("?"), text(Data::Continue, true), Frame::close(None)];
            let mut wire = frames.map(|frame| masked(frame, [1, 2, 3, 4])).concat();
            for (place, byte) in damage {
                *place.get_mut(&mut wire) = byte;
            }
            let read = |piece| -> io::Result<Vec<u8>> {
                let (mut codec, mut buffer, mut text) = (FrameCodec::default(), BytesMut::new(), Vec::new());
                for bytes in wire.chunks(piece) {
                    buffer.extend_from_slice(bytes);
                    while let Some(found) = codec.decode(&mut buffer)? {
                        if let Piece::Text(bytes) = found {
                            text.extend(bytes);
                        }
                    }
                }
                Ok(text)
            };
            prop_assert_eq!(read(piece).ok(), read(wire.len()).ok());
        }
    }
}
