#include "stub/closing.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "cpu/digest.hpp"
#include "stub/coverage/coverage.hpp"
#include "stub/report/messages.hpp"
#include "targets/files/homes.hpp"
#include "targets/files/host_record.hpp"
#include "targets/files/keeping.hpp"
#include "targets/files/view.hpp"

namespace stub {
namespace {

using namespace targets;
using namespace targets::files;
namespace fs = std::filesystem;
using Files = std::vector<Changes::File>;

constexpr const char* kLastResort = "/tmp";

std::string temporary_directory() {
    const char* variable = std::getenv("TMPDIR");
    return variable && variable[0] == '/' ? variable : kLastResort;
}

Result<std::string> make_private_folder(const std::string& parent) {
    std::string path = join(parent, "emustub-kept-XXXXXX");
    if (!mkdtemp(path.data())) return static_cast<Error>(errno);
    return real_path(path);
}

// Its links are followed before the guest can change them. Only making a folder shows that one can be made.
std::string checked_folder(const std::string& path) {
    std::error_code error;
    const std::string folder(trimmed(fs::weakly_canonical(fs::absolute(path), error).native()));
    std::string existing = folder;
    while (!error && Host::unrecorded().status(existing).error() == Error::no_such_file_or_directory)
        existing.resize(parent_of(existing).size());
    const auto trial = error ? static_cast<Error>(error.value()) : make_private_folder(existing);
    if (!trial) {
        throw std::runtime_error(
            fmt::format("--keep {}: {}", printable(path), std::make_error_code(trial.error()).message()));
    }
    rmdir(trial->c_str());
    return folder;
}

// In a home folder or in /, a new file such as .profile could do harm.
Result<std::string> make_room(const std::string& folder, const Files& files) {
    const Host host = Host::unrecorded();
    Error error = kOk;
    for (size_t end = 0; end != std::string::npos;) {
        end = folder.find('/', end + 1);
        error = host.make_directory(folder.substr(0, end), 0700);
    }
    if (error == kOk) return folder;
    if (error == Error::file_exists && is_shared_by_default(folder) && !is_in_the_way(folder, files)) return folder;
    for (unsigned number = 2; error == Error::file_exists; ++number) {
        std::string fresh = join(folder, fmt::format("run-{}", number));
        error = host.make_directory(fresh, 0700);
        if (error == kOk) return fresh;
    }
    return error;
}

std::string name_files(const Files& files) {
    std::vector<std::string> paths;
    for (const Changes::File& file : files) paths.push_back(file.path);
    return name_some(paths);
}

Unkept keep_in(const Result<std::string>& folder, const Files& files) {
    if (!folder) return {files, folder.error()};
    Unkept unkept = keep_files(*folder, files);
    if (unkept.files.size() == files.size() || rmdir(folder->c_str()) == 0) return unkept;
    const std::string what = unkept.files.empty() ? name_files(files) : "the rest";
    say(fmt::format("kept what the guest wrote ({}) in {}", what, printable(*folder)));
    return unkept;
}

// What its place cannot take goes to the temporary directory, or else to /tmp. Gives whether it took all.
bool keep(const std::string& asked, const Files& files) {
    std::vector<std::string> spares{temporary_directory()};
    if (spares.back() != kLastResort) spares.emplace_back(kLastResort);
    const std::string place = asked.empty() ? spares.front() : asked;
    if (asked.empty()) spares.erase(spares.begin());
    Unkept unkept = keep_in(asked.empty() ? make_private_folder(place) : make_room(place, files), files);
    if (unkept.files.empty()) return true;
    say(fmt::format("cannot keep {} in {}: {}", name_files(unkept.files), printable(place),
                    std::make_error_code(unkept.cause).message()));
    for (const std::string& spare : spares) {
        const auto folder = make_private_folder(spare);
        const size_t count = unkept.files.size();
        unkept = keep_in(folder, unkept.files);
        if (unkept.files.empty()) return false;
        std::error_code ignored;
        if (folder && unkept.files.size() == count) fs::remove_all(*folder, ignored);
    }
    say(fmt::format("lost {}, for which no other place had room", name_files(unkept.files)));
    return false;
}

// What is looked at only now has no place in a recording that is being written. One that is played stands for the host.
HostRecord* record_for_guest() { return HostRecord::is_playing() ? HostRecord::present : nullptr; }

u64 digest_of(const Files& files) {
    cpu::Digest digest;
    for (const Changes::File& file : files)
        digest.add(file.type, file.path, file.host_path, file.contents.size(), file.contents.pieces());
    return digest.value();
}

}  // namespace

Closing::Closing(KeepOptions options) : options_(std::move(options)) {
    if (!options_.folder.empty()) options_.folder = checked_folder(options_.folder);
}

Closing::~Closing() = default;

void Closing::say_once(const std::string& line) {
    if (said_.insert(line).second) say(line);
}

void Closing::name_unkept_changes(const Changes& changes) {
    constexpr std::pair<const char*, std::vector<std::string> Changes::*> kKinds[] = {
        {"removal of", &Changes::removed},  {"renaming or linking of", &Changes::renamed},
        {"chmod of", &Changes::new_modes},  {"change to the times of", &Changes::new_times},
        {"symbolic link", &Changes::links},
    };
    for (const auto& [kind, paths] : kKinds) {
        if ((changes.*paths).empty()) continue;
        say_once(fmt::format("the guest's {} {} did not reach the host", kind, name_some(changes.*paths)));
    }
}

void Closing::add_coverage(const std::string& path, const LaunchOptions& launch) {
    coverage_ = std::make_unique<coverage::Coverage>(path, launch);
}

void Closing::begin_run(targets::Machine& machine) {
    if (coverage_) coverage_->attach(machine);
    said_.clear();
    kept_.clear();
    furthest_.reset();
    if (options_.discards) return;
    machine.before_leaving_present = [this, &machine] {
        const HostRecord::Scope host(record_for_guest());
        furthest_ = std::make_unique<View>(machine.inspection().view(machine));
    };
}

void Closing::close_run(targets::Machine& machine, bool failed) {
    const HostRecord::Scope host(record_for_guest());
    for (const std::string& note : machine.inspection().closing_notes(failed)) say_once(note);
    for (const std::string& note : machine.notes_of_hooks()) say_once(note);
    save_files(machine);
    if (coverage_ && !coverage_->write()) any_failure = true;
}

void Closing::save_files(targets::Machine& machine) {
    machine.write_back();
    any_failure |= !machine.write_back_failure().empty();
    if (options_.discards) return;
    const HostRecord::Scope host(record_for_guest());
    Changes changes =
        (machine.journal().replaying() && furthest_ ? *furthest_ : machine.inspection().view(machine)).changes();
    name_unkept_changes(changes);
    // Those that were only renamed would be copied from the host.
    if (HostRecord::is_playing())
        std::erase_if(changes.files, [](const Changes::File& file) { return !file.host_path.empty(); });
    const HostRecord::Scope own_files(nullptr);
    if (!kept_.insert(digest_of(changes.files)).second) return;
    if (!changes.files.empty() && !keep(options_.folder, changes.files)) any_failure = true;
    if (changes.too_deep.empty()) return;
    say(fmt::format("lost what lies in {}, where paths are too long", printable(changes.too_deep.front())));
    any_failure = true;
}

}  // namespace stub
