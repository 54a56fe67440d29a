# A toolchain file: builds for macOS on Apple silicon on another system, with the headers and the
# linker that come with zig. Nothing that it builds can be run there.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_VERSION 20.1) # macOS 11, the first for these machines
set(CMAKE_SYSTEM_PROCESSOR arm64)

find_program(ZIG zig REQUIRED)
set(CMAKE_C_COMPILER ${ZIG} cc -target aarch64-macos.11.0)
set(CMAKE_C_FLAGS_INIT -fno-sanitize=undefined) # which zig turns on unless it optimises
set(CMAKE_C_ARCHIVE_CREATE "${ZIG} ar qcs --format=darwin <TARGET> <OBJECTS>")
set(CMAKE_C_ARCHIVE_FINISH "")
set(CMAKE_MODULE_LINKER_FLAGS_INIT -shared) # zig cannot make a bundle, so it makes a library
