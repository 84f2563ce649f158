#include "targets/launch.hpp"

#include "targets/files/path.hpp"
#include "targets/image/file.hpp"
#include "targets/linux/loader.hpp"
#include "targets/machine.hpp"

namespace targets {

std::unique_ptr<Machine> launch(const LaunchOptions& options) {
    auto bytes = options.bytes ? options.bytes : std::make_shared<const Bytes>(image::read_file(options.file));
    return linux::start_program(image::read_elf(std::move(bytes), files::printable(options.file)), options);
}

}  // namespace targets
