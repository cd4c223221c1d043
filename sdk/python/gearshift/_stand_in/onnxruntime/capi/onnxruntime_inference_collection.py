from gearshift import InferenceSession, IOBinding, OrtValue, Session

__all__ = ["IOBinding", "InferenceSession", "OrtValue", "Session"]
