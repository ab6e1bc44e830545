from zlib import crc32

BLOCK = 4
MAGIC = b"FW"


class UpdateError(Exception):
    pass


def version_label(version):
    if version == 0:
        return "blank"
    return f"v{version}"


class Updater:
    def __init__(self, version=1):
        self.state = "offline"
        self.version = version
        self._previous = None
        self._blocks = {}
        self._expected = 0
        self._bad_checks = 0

    def connect(self):
        self._require("offline")
        self.state = "locked"
        return self.version * 7 + 3

    def unlock(self, answer):
        self._require("locked")
        if answer != (self.version * 7 + 3) ^ 0x5A:
            raise UpdateError("wrong answer to the challenge")
        self.state = "unlocked"

    def erase(self, blocks):
        self._require("unlocked")
        self._blocks, self._expected = {}, blocks
        self.state = "writing"

    def write(self, index, data):
        self._require("writing")
        if not 0 <= index < self._expected:
            raise UpdateError("no such block")
        if len(data) > BLOCK:
            raise UpdateError("block too long")
        if index in self._blocks:
            return "duplicate"
        self._blocks[index] = data
        if len(self._blocks) < self._expected:
            return "more"
        self.state = "written"
        return "complete"

    def verify(self, checksum):
        self._require("written")
        if crc32(self._image()) == checksum:
            self.state = "verified"
            return True
        self._bad_checks += 1
        if self._bad_checks >= 3:
            self.state = "locked"
            self._bad_checks = 0
        return False

    def commit(self, allow_downgrade=False):
        self._require("verified")
        image = self._image()
        if len(image) < 3 or not image.startswith(MAGIC):
            raise UpdateError("not firmware")
        if image[2] == self.version:
            self.state = "offline"
            return "unchanged"
        if image[2] < self.version and not allow_downgrade:
            raise UpdateError("downgrade refused")
        self._previous, self.version = self.version, image[2]
        self.state = "on trial"
        return "installed"

    def report_boot(self, healthy):
        self._require("on trial")
        if healthy:
            self.state = "offline"
            return "kept"
        if self._previous == 0:
            self.state = "locked"
            return "nothing to go back to"
        self.version = self._previous
        self.state = "offline"
        return "rolled back"

    def _image(self):
        return b"".join(self._blocks[index] for index in sorted(self._blocks))

    def _require(self, state):
        if self.state != state:
            raise UpdateError(f"the updater is {self.state}, not {state}")
