// Synthesised speech: a falling buzz through the resonances of five vowels, one syllable after another.

const VOWELS = [730, 1090, 270, 2290, 570, 840, 530, 1840, 300, 870];
const SYLLABLE_SECONDS = 0.25;

export function speech(rate, seconds) {
  let phase = 0;
  return Float32Array.from({ length: Math.round(rate * seconds) }, (_, index) => {
    const [time, syllable] = [index / rate, index / rate / SYLLABLE_SECONDS];
    const [pitch, vowel] = [150 - (30 * time) / seconds, 2 * (Math.floor(syllable) % 5)];
    phase += (2 * Math.PI * pitch) / rate;
    let sample = 0;
    for (let harmonic = 1; harmonic < 24; harmonic++) {
      const nearness = (formant) => 1 / (1 + ((harmonic * pitch - formant) / 110) ** 2);
      sample += (nearness(VOWELS[vowel]) + nearness(VOWELS[vowel + 1]) / 2) * Math.sin(harmonic * phase);
    }
    return 0.2 * sample * Math.sin(Math.PI * (syllable % 1)) ** 0.3;
  });
}

export const silence = (rate, seconds) => new Float32Array(Math.round(rate * seconds));

export function wav(rate, parts) {
  const samples = Buffer.from(
    Int16Array.from(
      parts.flatMap((part) => [...part]),
      (sample) => sample * 0x7fff,
    ).buffer,
  );
  const numbers = (...values) => Buffer.from(Uint32Array.from(values).buffer);
  const chunk = (name, ...body) => Buffer.concat([Buffer.from(name), numbers(Buffer.concat(body).length), ...body]);
  return chunk(
    "RIFF",
    Buffer.from("WAVE"),
    chunk("fmt ", numbers(0x10001, rate, 2 * rate, 0x100002)),
    chunk("data", samples),
  );
}
