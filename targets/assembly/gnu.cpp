#include "targets/assembly/gnu.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "targets/assembly/binutils.hpp"
#include "targets/config/path.hpp"
#include "targets/config/text.hpp"
#include "targets/files/host.hpp"
#include "targets/image/object.hpp"
#include "targets/linux/libraries.hpp"

namespace targets::assembly {
namespace {

using Arguments = std::vector<std::string>;
using Name = image::Object::Name;

constexpr const char* kObjectPath = "/dev/object";

struct Flags {
    Arguments assembler;
    Arguments linker;
};

// On MIPS, handwritten code neither sets gp up nor calls through t9.
Flags flags_for(const cpu::Traits& traits) {
    const bool is_big = traits.byte_order == ByteOrder::Big;
    const std::string order = is_big ? "-EB" : "-EL";
    const auto emulation = [&](int bits) { return fmt::format("-melf{}{}tsmip", bits, is_big ? 'b' : 'l'); };
    switch (traits.model.abi) {
        case cpu::Abi::I386: return {{"--32"}, {"-melf_i386"}};
        case cpu::Abi::X86_64: return {{"--64"}, {"-melf_x86_64"}};
        case cpu::Abi::O32: return {{order, "-32", "-mips32r2", "-mfp32", "-G0", "-call_nonpic"}, {emulation(32)}};
        case cpu::Abi::N32:  // which --arch does not offer
        case cpu::Abi::N64:
            return {{order, "-64", "-mips64r2", "-msym32", "-G0", "-call_nonpic"},
                    {emulation(64), "-Ttext-segment=0x400000"}};
    }
    __builtin_unreachable();
}

// `gcc -S` names the C file, to which the assembler would then ascribe the lines.
std::string without_foreign_name(std::string text) {
    if (text.find("\t.loc ") != std::string::npos) return text;  // with -g it has the C file's lines too
    for (size_t at = 0; (at = text.find("\t.file\t", at)) != std::string::npos;) text[at] = '#';
    return text;
}

[[noreturn]] void refuse_messages(const Source& source, std::string_view messages) {
    constexpr size_t kMostRead = 64 << 10;
    std::vector<std::string> errors, others;
    for (auto [number, text] : lines_of(messages.substr(0, kMostRead))) {
        const size_t place = text.find(source.path + ':');
        std::string_view rest = place == std::string_view::npos ? "" : text.substr(place + source.path.size() + 1);
        unsigned line = 0;
        rest.remove_prefix(std::from_chars(rest.begin(), rest.end(), line).ptr - rest.begin());
        if (rest.starts_with(":(")) rest.remove_prefix(rest.find(')') + 1);  // newer linkers add the section
        if (line != 0 && take_prefix(rest, ": ")) {
            take_prefix(rest, "Error: ");
            const bool lacks_file = rest.starts_with("can't open") || rest.starts_with("file not found");
            errors.push_back(
                source.blame(line, fmt::format("{}{}", rest, lacks_file ? " (in the guest's view; see --mount)" : "")));
        } else if (!text.ends_with(':')) {
            (text.find(": Error: ") == std::string_view::npos ? others : errors).push_back(printable(text));
        }
    }
    others.insert(others.begin(), "cannot build " + printable(source.name));
    refuse(errors.empty() ? others : errors);
}

std::string find_c_library(const image::Elf& program, const Source& source) {
    const linux::CrossLibraries cross = linux::cross_libraries(program);
    for (const std::string& folder : {join("/usr/lib", linux::multiarch_name(program)), cross.root + cross.folder}) {
        if (!files::real_path(join(folder, "crt1.o")).empty()) return folder;
    }
    throw std::runtime_error(fmt::format("{} needs the C library: sudo apt install {}", printable(source.name),
                                         linux::libc_package(program).insert(sizeof("libc6"), "dev-")));
}

// A label that is not global is lost on the linker, so the assembler is asked to make it so.
std::string export_entries(std::string_view text) {
    std::string lines;
    for (const auto [number, line] : lines_of(text)) {
        for (const std::string label : {"_start", "__start", "main"})
            if (line.starts_with(label + ':')) lines += fmt::format(".globl {}\n", label);
    }
    return lines;
}

}  // namespace

Bytes build_gnu(const Source& source, const cpu::Architecture& architecture, const LaunchOptions& options) {
    const cpu::Traits& traits = architecture.traits();
    LaunchOptions surroundings = options;
    const auto run = [&](std::string_view tool, Arguments arguments, const std::string& path, ByteView input) {
        surroundings.extra_files = {{path, {input.begin(), input.end()}}};
        Product product = run_as_guest({traits.model.family, tool, std::move(arguments)}, surroundings);
        if (!product.file) refuse_messages(source, product.messages);
        return std::move(*product.file);
    };
    auto [assembler, linker] = flags_for(traits);
    assembler.insert(assembler.end(),
                     {"--gdwarf-4", "--no-warn", "-I", std::string(parent_of(source.path)), source.path});
    const auto object = std::make_shared<const Bytes>(
        run("as", assembler, source.path, as_bytes(without_foreign_name(source.text) + export_entries(source.text))));

    const std::vector<Name> names = image::read_object(object).names;
    const auto defines = [&](std::string_view wanted) {
        return std::ranges::any_of(names, [&](const Name& name) {
            return name.text == wanted && name.place == Name::Place::Section && name.binding != STB_LOCAL;
        });
    };
    const char* start = defines("_start") ? "_start" : defines("__start") ? "__start" : nullptr;
    if (start == nullptr && !defines("main")) return *object;
    const bool needs_library = start == nullptr || std::ranges::any_of(names, [](const Name& name) {
                                   return name.place == Name::Place::Undefined && name.binding == STB_GLOBAL;
                               });
    if (start != nullptr) linker.insert(linker.end(), {"-e", start});
    linker.insert(linker.end(), {"--eh-frame-hdr", kObjectPath});
    if (needs_library) {
        image::Elf program{.model = traits.model, .byte_order = traits.byte_order};
        program.interpreter = linux::glibc_loader(program);
        const std::string folder = find_c_library(program, source);
        surroundings.mounts.push_back({folder, folder});
        if (start == nullptr) {
            for (const char* part : {"crt1.o", "crti.o", "crtn.o"}) linker.push_back(join(folder, part));
        }
        linker.insert(linker.end(), {"-dynamic-linker", program.interpreter, "-L", folder, "-rpath-link", folder, "-lc",
                                     "--as-needed", "-lm"});
    }
    return run("ld", linker, kObjectPath, *object);
}

}  // namespace targets::assembly
