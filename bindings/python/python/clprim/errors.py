"""The exceptions that clprim raises. Their messages name the values at fault."""


class Error(RuntimeError):
    """The base of them all."""


class InvalidError(Error, ValueError):
    """A shape, option, operand or file is not valid. Nothing was written."""


class UnsupportedError(Error, NotImplementedError):
    """The request is valid, but this device or these limits cannot run it."""


class OutOfMemoryError(Error, MemoryError):
    """The device has too little memory. It stays usable."""


class BuildError(Error):
    """The driver's compiler refused a kernel. The message has its log."""


class FaultError(Error, IndexError):
    """A kernel met a bad value, such as an index out of range. The next wait raises this."""


class DeviceError(Error):
    """There is no driver or device, or the driver has failed."""
