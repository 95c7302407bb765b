"""The bundled adapters. Each module imports its framework, so only the target's process loads one."""
