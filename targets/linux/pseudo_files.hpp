#pragma once

#include "targets/linux/process.hpp"

// What the guest finds in /proc, /dev and /etc.
namespace targets::linux {

constexpr std::string_view kHome = "/home/user";

// files::Entry::tag
enum Tag : u32 {
    kUntagged,
    kNullTag,
    kZeroTag,
    kFullTag,
    kRandomTag,
    kTerminalTag,
    kMapsTag,
    kStatusTag,
    kCommTag,
    kFirstDescriptorTag
};

void add_pseudo_files(files::View& view, const Program& program, const std::vector<std::string>& arguments,
                      const std::vector<std::string>& variables);
void publish_descriptor(files::View& view, int descriptor, const OpenFile* file);  // null once it is closed
void publish_folder(files::View& view, const std::string& folder);

// The present contents of a file in /proc, if the tag is that of one.
std::optional<std::string> generate_text(u32 tag, const Process& process, const cpu::Memory& memory, files::Host host);

}  // namespace targets::linux
