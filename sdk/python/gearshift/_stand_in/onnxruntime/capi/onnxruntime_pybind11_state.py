"""ONNX Runtime's exceptions, each as the one of ours that is raised in its place."""

import gearshift
from gearshift import *  # noqa: F403

Fail = RuntimeException = gearshift.Error
InvalidArgument = InvalidGraph = InvalidProtobuf = gearshift.InvalidArgumentError
NoSuchFile = NotFound = gearshift.NotFoundError
NotImplemented = gearshift.UnsupportedError
EngineError = EPFail = ModelLoaded = NoModel = gearshift.FailedPreconditionError
ModelLoadCanceled = gearshift.CancelledError
