#include "targets/linux/libraries.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>

#include "targets/files/view.hpp"

#include "cpu/mips/rows.hpp"

namespace targets::linux {
namespace {

constexpr std::array kSystemFolders{"/usr/lib", "/usr/lib32", "/usr/lib64",       "/usr/local/lib",    "/lib",
                                    "/lib32",   "/lib64",     "/etc/ld.so.cache", "/etc/alternatives", "/usr/bin",
                                    "/bin"};

constexpr const char* kX86_64Loader = "/lib64/ld-linux-x86-64.so.2";

struct Flavour {
    cpu::Abi abi;
    ByteOrder order;
    bool is_r6;
    std::string_view debian_name;
    std::string_view multiarch;
    std::string_view cross_triplet = multiarch;
};

constexpr ByteOrder kBig = ByteOrder::Big, kLittle = ByteOrder::Little;
constexpr Flavour kFlavours[] = {
    {cpu::Abi::I386, kLittle, false, "i386", "i386-linux-gnu", "i686-linux-gnu"},
    {cpu::Abi::X86_64, kLittle, false, "amd64", "x86_64-linux-gnu"},
    {cpu::Abi::O32, kBig, false, "mips", "mips-linux-gnu"},
    {cpu::Abi::O32, kLittle, false, "mipsel", "mipsel-linux-gnu"},
    {cpu::Abi::O32, kBig, true, "mipsr6", "mipsisa32r6-linux-gnu"},
    {cpu::Abi::O32, kLittle, true, "mipsr6el", "mipsisa32r6el-linux-gnu"},
    {cpu::Abi::N32, kBig, false, "mipsn32", "mips64-linux-gnuabin32"},
    {cpu::Abi::N32, kLittle, false, "mipsn32el", "mips64el-linux-gnuabin32"},
    {cpu::Abi::N32, kBig, true, "mipsn32r6", "mipsisa64r6-linux-gnuabin32"},
    {cpu::Abi::N32, kLittle, true, "mipsn32r6el", "mipsisa64r6el-linux-gnuabin32"},
    {cpu::Abi::N64, kBig, false, "mips64", "mips64-linux-gnuabi64"},
    {cpu::Abi::N64, kLittle, false, "mips64el", "mips64el-linux-gnuabi64"},
    {cpu::Abi::N64, kBig, true, "mips64r6", "mipsisa64r6-linux-gnuabi64"},
    {cpu::Abi::N64, kLittle, true, "mips64r6el", "mipsisa64r6el-linux-gnuabi64"},
};

const Flavour& flavour_of(const image::Elf& program) {
    return *std::ranges::find_if(kFlavours, [&](const Flavour& flavour) {
        return flavour.abi == program.model.abi && flavour.order == program.byte_order &&
               flavour.is_r6 == (cpu::mips::has_any(program.model, cpu::mips::kR6));
    });
}

std::string cross_folder(const Flavour& flavour) { return fmt::format("/usr/{}", flavour.cross_triplet); }
std::string multiarch_folder(const Flavour& flavour) { return fmt::format("/usr/lib/{}", flavour.multiarch); }

// Whether the host has a file there for the program's CPU.
bool suits(const image::Elf& program, const std::string& path) {
    const auto host = files::Host::unrecorded();
    const std::string real = files::real_path(path);
    const auto status = host.status(real);
    if (!status || status->type != files::FileType::Regular) return false;
    const auto file = host.open(real, {});
    const auto header = file ? host.read(**file, 0, sizeof(Elf64_Ehdr)) : file.error();
    const auto other = header ? image::read_elf_header(*header) : std::nullopt;
    return other && &flavour_of(*other) == &flavour_of(program);
}

bool host_has(const image::Elf& program, const std::string& library) {
    const std::string multiarch = multiarch_folder(flavour_of(program));
    const auto holds = [&](std::string_view folder) { return suits(program, join(folder, library)); };
    return holds(multiarch) || std::any_of(kSystemFolders.begin(), kSystemFolders.end(), holds);
}

// For programs that the guest executes, whose libraries are not its own. Each loader looks in its multiarch folders
// first.
void add_folders_for_exec(std::vector<Mount>& mounts, const Flavour& flavour, bool is_lib_replaced) {
    const std::string own = multiarch_folder(flavour), cross = cross_folder(flavour) + "/lib";
    // The folder alone proves nothing: binutils keeps its linker scripts there.
    if (!files::Host::unrecorded().status(files::real_path(own + "/libc.so.6"))) {
        if (!files::is_folder(cross)) return;
        mounts.insert(mounts.end(), {{cross, cross}, {cross, own}});
        for (const char* width : {"32", "64"}) mounts.push_back({cross + width, cross + width});  // for the loader
    } else if (is_lib_replaced) {
        mounts.push_back({own, fmt::format("/lib/{}", flavour.multiarch)});
    }
}

}  // namespace

CrossLibraries cross_libraries(const image::Elf& program) {
    const std::string own = cross_folder(flavour_of(program));
    const std::string folder(parent_of(program.interpreter));
    if (suits(program, own + program.interpreter) || (folder != "/lib32" && folder != "/lib64"))
        return {own, "/lib", folder};
    for (const Flavour& other : kFlavours) {
        if (suits(program, cross_folder(other) + program.interpreter)) return {cross_folder(other), folder, folder};
    }
    return {own, "/lib", folder};
}

std::vector<Mount> library_folders(const image::Elf& program) {
    const auto [root, place, loader_folder] = cross_libraries(program);
    const std::string cross = root + place;
    const auto only_cross_has = [&](const std::string& library) {
        return suits(program, join(cross, library)) && !host_has(program, library);
    };
    // The host's come first, so that a program built with `gcc -m32` meets the very libraries that it does natively.
    const bool takes_cross = !program.interpreter.empty() && suits(program, root + program.interpreter) &&
                             (!suits(program, program.interpreter) ||
                              std::any_of(program.needed.begin(), program.needed.end(), only_cross_has));
    std::vector<Mount> mounts;
    for (const std::string folder : kSystemFolders) {
        if (!takes_cross || (folder != place && folder != "/etc/ld.so.cache")) mounts.push_back({folder, folder});
    }
    if (takes_cross) mounts.insert(mounts.end(), {{cross, place}, {cross, cross}});
    if (takes_cross && loader_folder != place) mounts.push_back({root + program.interpreter, program.interpreter});
    if (takes_cross && place == parent_of(kX86_64Loader))
        mounts.push_back({kX86_64Loader, kX86_64Loader});  // for its shell
    for (const Flavour& flavour : kFlavours) {
        const bool is_own = &flavour == &flavour_of(program);
        if (!is_own || program.interpreter.empty())
            add_folders_for_exec(mounts, flavour, takes_cross && place == "/lib");
        if (is_own && takes_cross && files::is_folder(multiarch_folder(flavour)))
            mounts.push_back({cross, multiarch_folder(flavour)});
    }
    return mounts;
}

std::string cross_loader(const image::Elf& program) { return cross_folder(flavour_of(program)) + program.interpreter; }

std::vector<std::string> all_library_folders() {
    std::vector<std::string> folders(kSystemFolders.begin(), kSystemFolders.end());
    for (const Flavour& flavour : kFlavours) folders.push_back(cross_folder(flavour));
    return folders;
}

std::string libc_package(const image::Elf& program) {
    return fmt::format("libc6-{}-cross", flavour_of(program).debian_name);
}

std::string_view multiarch_name(const image::Elf& program) { return flavour_of(program).multiarch; }

std::string glibc_loader(const image::Elf& program) {
    const std::string on_mips = program.mips.nan_2008 ? "ld-linux-mipsn8.so.1" : "ld.so.1";
    switch (program.model.abi) {
        case cpu::Abi::I386: return "/lib/ld-linux.so.2";
        case cpu::Abi::X86_64: return kX86_64Loader;
        case cpu::Abi::O32: return "/lib/" + on_mips;
        case cpu::Abi::N32: return "/lib32/" + on_mips;
        case cpu::Abi::N64: return "/lib64/" + on_mips;
    }
    __builtin_unreachable();
}

}  // namespace targets::linux
