"""From a .tflite file to a CompiledModel."""
