import { getElement, ignoreDoubleClick, withErrorDisplay } from "./common.js";

// The browser's audio processing would change the voice.
const CONSTRAINTS = { audio: { noiseSuppression: false, autoGainControl: false, echoCancellation: false } };

/** Make the Record button toggle the microphone. `onFinish` receives each recording as a `File`. */
export function attachRecorder({ onStart, onFinish }) {
  const button = getElement("record");
  let recorder, isStarting, recordingCount = 0;

  async function startRecording() {
    if (!navigator.mediaDevices) throw new Error("Browsers allow the microphone only on localhost or over HTTPS.");
    const stream = await navigator.mediaDevices.getUserMedia(CONSTRAINTS).catch((error) => {
      throw new Error(`The microphone cannot be used: ${error.message}.`);
    });
    const releaseMicrophone = () => {
      stream.getTracks().forEach((track) => track.stop());
      recorder = null;
      button.textContent = "Record";
    };
    try {
      recorder = new MediaRecorder(stream);
      recorder.ondataavailable = ({ data }) => {
        releaseMicrophone();
        const extension = data.type.match(/\/(\w+)/)?.[1] ?? "webm";
        onFinish(new File([data], `recording-${++recordingCount}.${extension}`, { type: data.type }));
      };
      recorder.start();
    } catch (error) {
      releaseMicrophone();
      throw error;
    }
    button.textContent = "Stop";
    onStart();
  }

  button.onclick = ignoreDoubleClick(
    withErrorDisplay(async () => {
      if (recorder) return recorder.stop();
      if (isStarting) return;
      isStarting = true;
      await startRecording().finally(() => (isStarting = false));
    }),
  );
}
