#pragma once

#include "cpu/model.hpp"
#include "targets/config/launch_options.hpp"

namespace targets::assembly {

// One run of `as` or `ld`, to which `-o` and a file are added.
struct Job {
    cpu::Family family{};
    std::string_view tool;
    std::vector<std::string> arguments;
};

struct Product {
    std::optional<Bytes> file;  // nothing if the tool failed
    std::string messages;
};
void fields(auto& codec, Product& product) { codec(product.file, product.messages); }

// Both throw what to install, if the tool is missing.

// For input that emustub wrote. The tool finds the first at kFirstInput, and the second at kSecondInput.
constexpr const char* kFirstInput = "/dev/fd/3";
constexpr const char* kSecondInput = "/dev/fd/4";
Product run_on_host(const Job& job, ByteView first, ByteView second = {});

// For input that anyone may have written. The tool is itself a guest, so it sees the files that `guest` would, with its
// `extra_files`, and changes none. Throws if it takes too much time or room.
Product run_as_guest(const Job& job, const LaunchOptions& guest);

}  // namespace targets::assembly
