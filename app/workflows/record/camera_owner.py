"""What the live view and the record command share: a stream that reaches the recorder before anything else."""

from polarlab.app.workflows.record.recorder import Recorder
from polarlab.app.workflows.runtime.device_owner import DeviceOwner
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.drivers.camera import Camera
from polarlab.drivers.errors import DeviceLostError
from polarlab.processing.core.frames import RawFrame

_POLL_S = 0.05


class CameraOwner(DeviceOwner[Camera]):
    recorder: Recorder | None = None
    incomplete = 0
    """The camera's own count of damaged frames, as last read."""

    def start_stream(self, camera: Camera) -> None:
        camera.start()
        self.incomplete = camera.counters().incomplete

    def read_frame(self, camera: Camera) -> RawFrame | None:
        try:
            frame = camera.next_frame(_POLL_S)
        finally:
            counted, self.incomplete = self.incomplete, camera.counters().incomplete
            if recorder := self.recorder:
                recorder.count_incomplete(max(self.incomplete - counted, 0))
        if recorder and frame is not None:
            recorder.offer(frame)
        elif recorder:
            recorder.note_silence()
        return frame

    def on_loss(self, error: DeviceLostError) -> None:
        if self.recorder:
            self.recorder.lose_camera()

    def on_failure(self, error: Exception) -> None:
        if self.recorder:
            self.recorder.abort(operator_message(error, self.label))
