import { expect, test } from "vitest";
import { silence, speech } from "../browser/speech.js";
import { SAMPLE_RATE, SpeechDetector } from "../src/voice/detector";

/** Each utterance, as the seconds before its first sound and its whole length. */
function utterances(rate: number, ...parts: Float32Array[]) {
  const found: number[][] = [];
  let samples: number[] = [];
  const detector = new SpeechDetector(rate, 0.012, (heard) => {
    if (typeof heard !== "string") return samples.push(...heard);
    if (heard === "end") found.push([samples.findIndex(Boolean) / SAMPLE_RATE, samples.length / SAMPLE_RATE]);
    samples = [];
  });
  for (const part of parts) for (let at = 0; at < part.length; at += 128) detector.push(part.subarray(at, at + 128));
  return found;
}

const hum = (seconds: number, level: number) =>
  Float32Array.from({ length: 16_000 * seconds }, (_, index) => level * Math.sin(index / 8));

test.each([16_000, 44_100, 48_000])("speech at %i Hz comes with 200 ms from before it, and no more silence", (rate) => {
  const said = [silence(rate, 2), speech(rate, 1), silence(rate, 0.3), speech(rate, 0.5), silence(rate, 3)];
  const utterance = [expect.closeTo(0.2, 1), expect.closeTo(2.6, 1)];
  expect(utterances(rate, ...said, ...said)).toEqual([utterance, utterance]);
});

test("a knock and a quiet hum are no speech, and a loud hum soon stops counting", () => {
  expect(utterances(16_000, hum(2, 0.005), hum(0.08, 0.5), silence(16_000, 2))).toEqual([]);
  const [first, ...later] = utterances(16_000, hum(20, 0.05));
  expect([first[1] < 4, later]).toEqual([true, []]);
});
