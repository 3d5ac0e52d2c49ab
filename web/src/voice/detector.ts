// Tells speech from silence and steady noise, by its loudness over that of the room.

export const SAMPLE_RATE = 24_000;
/** Sound is judged in frames of 20 ms, and the times below count those. */
const FRAME_SAMPLES = SAMPLE_RATE / 50;
const PRE_ROLL = 10;
const ONSET = 3;
const PAUSE = 30;
const SHORTEST = 8;
const LONGEST = 1500;
const TIMES_THE_NOISE = 3;

/** The frames of an utterance, and then its end. A click or a knock ends as `noise`. */
export type Heard = Int16Array | "end" | "noise";

export class SpeechDetector {
  #frame = new Int16Array(FRAME_SAMPLES);
  #filled = 0;
  #resampling = { sum: 0, count: 0, phase: 0 };
  #noise = 0;
  #before: Int16Array[] = [];
  #loudInARow = 0;
  #utterance?: { frames: number; loud: number; quietInARow: number };

  constructor(
    private inputRate: number,
    private leastLevel: number,
    private report: (heard: Heard) => void,
  ) {}

  push(samples: Float32Array) {
    const state = this.#resampling;
    for (const sample of samples) {
      state.sum += sample;
      state.count++;
      state.phase += SAMPLE_RATE;
      if (state.phase < this.inputRate) continue;
      const mean = Math.max(-1, Math.min(state.sum / state.count, 1));
      state.sum = state.count = 0;
      for (; state.phase >= this.inputRate; state.phase -= this.inputRate) {
        this.#frame[this.#filled++] = mean * 0x7fff;
        if (this.#filled === FRAME_SAMPLES) this.#judge(this.#frame.slice());
      }
    }
  }

  #judge(frame: Int16Array) {
    this.#filled = 0;
    const level = Math.sqrt(frame.reduce((sum, sample) => sum + sample * sample, 0) / FRAME_SAMPLES) / 0x7fff;
    const isLoud = level > Math.max(this.leastLevel, this.#noise * TIMES_THE_NOISE);
    // The gaps between words keep pulling this down, so only a steady sound can raise it.
    this.#noise += (level - this.#noise) * (level < this.#noise ? 0.3 : 0.004);
    this.#loudInARow = isLoud ? this.#loudInARow + 1 : 0;

    const utterance = this.#utterance;
    if (!utterance) {
      this.#before = [...this.#before, frame].slice(-(PRE_ROLL + ONSET));
      if (this.#loudInARow < ONSET) return;
      this.#utterance = { frames: this.#before.length, loud: ONSET, quietInARow: 0 };
      for (const earlier of this.#before.splice(0)) this.report(earlier);
      return;
    }
    this.report(frame);
    utterance.loud += Number(isLoud);
    utterance.quietInARow = isLoud ? 0 : utterance.quietInARow + 1;
    if (++utterance.frames < LONGEST && utterance.quietInARow < PAUSE) return;
    this.report(utterance.loud >= SHORTEST ? "end" : "noise");
    this.#utterance = undefined;
  }
}
