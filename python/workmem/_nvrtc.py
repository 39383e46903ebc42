"""Compiling and loading with NVIDIA's own Python packages."""

from typing import Any

from ._errors import CudaError, Error
from ._source import Source

try:
    from cuda import pathfinder
    from cuda.bindings import driver, nvrtc
    from cuda.core import Device, ObjectCode
except ImportError as error:
    raise ImportError(
        "workmem.Module needs cuda.core: pip install 'workmem[torch]'"
    ) from error


def _result(returned: tuple[Any, ...]) -> Any:
    if returned[0]:
        raise CudaError(f"workmem: {returned[0].name}")
    return returned[1] if len(returned) > 1 else None


def compile_source(source: Source, architecture: str) -> tuple[bytes, dict[str, bytes]]:
    """Gives the cubin, and the symbol of each name expression. It needs no GPU."""
    folders = map(pathfinder.find_nvidia_header_directory, ("cudart", "cccl"))
    options = [*source.options, f"-arch={architecture}", "-default-device"]
    options += [f"-I{folder}" for folder in folders if folder]
    program = _result(
        nvrtc.nvrtcCreateProgram(source.code.encode(), b"module.cu", 0, [], [])
    )
    try:
        for name in source.expressions:
            _result(nvrtc.nvrtcAddNameExpression(program, name.encode()))
        if nvrtc.nvrtcCompileProgram(
            program, len(options), [*map(str.encode, options)]
        )[0]:
            log = bytearray(_result(nvrtc.nvrtcGetProgramLogSize(program)))
            _result(nvrtc.nvrtcGetProgramLog(program, log))
            raise Error(
                "the source does not compile:\n" + log[:-1].decode(errors="replace")
            )
        cubin = bytearray(_result(nvrtc.nvrtcGetCUBINSize(program)))
        _result(nvrtc.nvrtcGetCUBIN(program, cubin))
        return bytes(cubin), {
            name: _result(nvrtc.nvrtcGetLoweredName(program, name.encode()))
            for name in source.expressions
        }
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def load(source: Source, device: int) -> Any:
    cubin, symbols = compile_source(source, f"sm_{Device(device).arch}")
    return ObjectCode.from_cubin(cubin, symbol_mapping=symbols)


def find_kernel(code: Any, name: str) -> Any:
    symbol = code.symbol_mapping.get(name, name.encode())
    missing = (
        driver.cuLibraryGetKernel(code.handle, symbol)[0]
        == driver.CUresult.CUDA_ERROR_NOT_FOUND
    )
    return None if missing else code.get_kernel(name)


def address_of(code: Any, symbol: str) -> int:
    return int(_result(driver.cuLibraryGetGlobal(code.handle, symbol.encode())))
