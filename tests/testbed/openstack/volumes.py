"""Cinder's back end."""

from cinder.tests.fake_driver import FakeLoggingVolumeDriver


class Empty(FakeLoggingVolumeDriver):  # type: ignore[misc]
    """Its volumes hold no data, so an image needs no copying."""

    def clone_image(self, *_arguments: object) -> tuple[None, bool]:
        return None, True

    def extend_volume(self, *_arguments: object) -> None:
        pass
