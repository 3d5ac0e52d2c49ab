// Runs on the audio thread. What is not speech never leaves it.

import { SpeechDetector } from "./detector";

declare const sampleRate: number;
declare const AudioWorkletProcessor: new () => { port: MessagePort };
declare function registerProcessor(name: string, processor: unknown): void;

class Speech extends AudioWorkletProcessor {
  #detector: SpeechDetector;

  constructor({ processorOptions }: { processorOptions: { speechLevel: number } }) {
    super();
    this.#detector = new SpeechDetector(sampleRate, processorOptions.speechLevel, (heard) =>
      this.port.postMessage(heard),
    );
  }

  process([input]: Float32Array[][]) {
    if (input?.[0]) this.#detector.push(input[0]);
    return true;
  }
}

registerProcessor("speech", Speech);
