#include "targets/linux/proc_files.hpp"

#include <fmt/core.h>

#include <charconv>

#include "targets/linux/file_object.hpp"
#include "targets/linux/net/network_files.hpp"
#include "targets/linux/proc_text.hpp"
#include "targets/linux/pseudo_files.hpp"

namespace targets::linux {
namespace {

using files::FileType;
using File = files::Generator::File;

constexpr std::string_view kProc = "/proc";
constexpr u64 kProcDevice = 0x16;
constexpr std::array kOtherNames{"cwd", "exe", "mem", "mounts", "root"};

// A path, less the folder of the process or the thread that it lies in.
struct Place {
    const Process* process = nullptr;
    const Task* task = nullptr;
    bool is_of_thread = false;
    std::string_view rest;
};

// Takes a first name that is a number off a path, or gives -1.
int take_number(std::string_view& path) {
    const std::string_view name = path.substr(0, path.find('/'));
    int number = -1;
    const char* end = std::from_chars(name.begin(), name.end(), number).ptr;
    if (end != name.end() || number < 0 || (name.size() > 1 && name[0] == '0')) return -1;
    path.remove_prefix(std::min(name.size() + 1, path.size()));
    return number;
}

std::optional<Place> locate(const KernelState& kernel, std::string_view path) {
    if (!is_within(path, kProc)) return std::nullopt;
    Place place{.rest = path.substr(std::min(kProc.size() + 1, path.size()))};
    const int id = take_number(place.rest);
    if (id < 0) return place;
    place.task = kernel.tasks.find(id);
    place.process = kernel.processes.find(place.task ? place.task->process : id);
    if (!place.process) return std::nullopt;
    place.is_of_thread = place.process->id != id;
    if (!place.task) place.task = kernel.leader_of(*place.process);
    if (!place.rest.starts_with("task/")) return place;
    place.rest.remove_prefix(place.rest.find('/') + 1);
    const ThreadId thread = take_number(place.rest);
    if (!place.process->tasks.contains(thread) || place.rest == "task") return std::nullopt;
    return Place{place.process, &kernel.tasks[thread], true, place.rest};
}

const ProcText* find_text(const Place& place) {
    const auto texts = place.rest.starts_with("net/") ? network_texts()
                       : place.process                ? process_texts()
                                                      : system_texts();
    const auto found =
        std::find_if(texts.begin(), texts.end(), [&](const ProcText& one) { return one.name == place.rest; });
    return found == texts.end() ? nullptr : &*found;
}

OpenFileId file_at(const KernelState& kernel, Place place) {
    if (!place.task || !place.rest.starts_with("fd/")) return 0;
    place.rest.remove_prefix(place.rest.find('/') + 1);
    const auto* slot = kernel.descriptor_tables[place.task->descriptors].slot(take_number(place.rest));
    return slot && place.rest.empty() ? slot->file : 0;
}

File link_to(std::string target, u32 tag = kUntagged) { return {{FileType::Link, 0777}, tag, std::move(target)}; }

std::optional<File> find_in_process(const KernelState& kernel, const Place& place) {
    if (place.rest.empty() || place.rest == "task") return File{{FileType::Directory, 0555}};
    if (place.rest == "fd") return File{{FileType::Directory, 0500}};
    if (!place.task) return std::nullopt;
    if (place.rest == "mem") return File{{.permissions = 0600}, kProcMemoryTag};
    if (place.rest == "cwd") return link_to(kernel.file_systems[place.task->file_system].folder);
    if (place.rest == "exe") return link_to(kernel.program_of(*place.task).modules.front().path);
    if (place.rest == "mounts") return link_to("/proc/mounts");
    if (place.rest == "root") return link_to(join(kernel.file_systems[place.task->file_system].root, ""));
    const OpenFileId id = file_at(kernel, place);
    if (id == 0) return std::nullopt;
    const OpenFile& file = kernel.files[id];
    const bool has_path =
        file.kind == OpenFile::Kind::Null ||
        (!file.handle.entry.path.empty() && file.handle.entry.tag != kPtyMasterTag && !file.is_deleted);
    return link_to(link_text(kernel, file), has_path ? kUntagged : kOpenFileTag);
}

}  // namespace

std::string link_text(const KernelState& kernel, const OpenFile& file) {
    if (file.kind == OpenFile::Kind::Object) return kernel.objects.get<FileObject>(file.object)->name(file);
    if (!file.handle.entry.path.empty()) return file.handle.entry.path + (file.is_deleted ? " (deleted)" : "");
    if (file.kind == OpenFile::Kind::Null) return "/dev/null";
    return file.stream->is_terminal() ? "/dev/tty" : "pipe:[0]";
}

std::optional<File> ProcFiles::find(std::string_view path) const {
    const auto place = locate(kernel_, path);
    if (!place) return std::nullopt;
    std::optional<File> file;
    if (const ProcText* text = find_text(*place)) {
        file = File{{.permissions = text->permissions}, kProcTextTag};
    } else if (place->rest == "net") {
        file = File{{FileType::Directory, 0555}};
    } else if (place->process) {
        file = find_in_process(kernel_, *place);
    } else if (place->rest == "self" || place->rest == "thread-self") {
        const ProcessId own = kernel_.tasks[self_].process;
        file = link_to(place->rest == "self" ? std::to_string(own) : fmt::format("{}/task/{}", own, self_));
    }
    if (!file) return file;
    file->status.device = kProcDevice;
    file->status.inode = static_cast<u32>(std::hash<std::string_view>{}(path)) >> 1;
    if (place->process)
        file->status.user = place->task ? place->task->credentials.user.effective : place->process->last_user;
    if (place->task) file->status.group = place->task->credentials.group.effective;
    if (place->rest == "task") file->status.links = 2 + place->process->tasks.size();
    return file;
}

std::vector<std::string> ProcFiles::list(std::string_view directory) const {
    const auto place = locate(kernel_, directory);
    std::vector<std::string> names;
    if (!place) return names;
    if (place->rest.empty()) {
        for (const ProcText& text : place->process ? process_texts() : system_texts()) names.emplace_back(text.name);
        if (place->process) names.insert(names.end(), kOtherNames.begin(), kOtherNames.end());
        names.insert(names.end(), {"fd", "net", "task", "self", "thread-self"});  // `find` knows which are here
        if (!place->process)
            kernel_.processes.for_each([&](ProcessId id, const Process&) { names.push_back(std::to_string(id)); });
    } else if (place->rest == "net") {
        for (const ProcText& text : network_texts()) names.emplace_back(name_of(text.name));
    } else if (place->rest == "task" && place->process) {
        for (const ThreadId id : place->process->tasks) names.push_back(std::to_string(id));
    } else if (place->rest == "fd" && place->task) {
        for (size_t i = 0; i < kernel_.descriptor_tables[place->task->descriptors].slots.size(); ++i)
            names.push_back(std::to_string(i));
    }
    return names;
}

std::string ProcFiles::text_at(std::string_view path, const Machine& machine, files::Host host, HostTime now) const {
    const auto place = locate(kernel_, path);
    const ProcText* text = place ? find_text(*place) : nullptr;
    if (!text || (text->needs_task && !place->task)) return {};
    return text->make({kernel_, machine, host, now, place->process, place->task, place->is_of_thread});
}

OpenFileId ProcFiles::open_file_at(std::string_view path) const {
    return file_at(kernel_, locate(kernel_, path).value_or(Place{}));
}

ThreadId ProcFiles::task_at(std::string_view path) const {
    const auto place = locate(kernel_, path);
    return place && place->task ? place->task->id : 0;
}

}  // namespace targets::linux
