"""The build hook: compile the kernels ahead of time. If that fails, the package runs them under JIT."""

import os
import subprocess
import sys

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError


class BuildKernels(build_ext):
    def build_extension(self, extension: Extension) -> None:
        folder = os.path.abspath(os.path.dirname(self.get_ext_fullpath(extension.name)))
        os.makedirs(folder, exist_ok=True)
        # A process of its own, because pycc patches the build tools that are running this.
        script = "import sys; from detmap.kernels.compiling.compiler import ahead_of_time; ahead_of_time(sys.argv[1])"
        if subprocess.run([sys.executable, "-B", "-c", script, folder], check=False).returncode:
            raise CompileError("The kernels could not be compiled ahead of time, so they will run under JIT.")


setup(
    ext_modules=[Extension("detmap.kernels._compiled", sources=[], optional=True)],
    cmdclass={"build_ext": BuildKernels},
)
