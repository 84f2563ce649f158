#pragma once

#include <atomic>
#include <list>
#include <string>

#include "cpu/types.hpp"
#include "targets/files/descriptor.hpp"

namespace stub {

// Removes a file or an empty folder when it is destroyed, or before SIGINT, SIGTERM or SIGHUP ends the process.
class TemporaryPath {
public:
    explicit TemporaryPath(std::string path);
    TemporaryPath(const TemporaryPath&) = delete;
    ~TemporaryPath();

    const std::string& path() const { return path_; }

private:
    static void remove_all_and_die(int signal);
    void remove() const;

    static std::atomic<TemporaryPath*> newest;  // a signal handler can reach nothing but a global
    std::string path_;
    std::atomic<TemporaryPath*> older_;
};

// A name for a folder that is short enough for a socket's address, and has nothing in it that a debugger would take for
// a separator. Where the path is not such a name, it is one under /proc that lasts as long as this object.
class PlainName {
public:
    explicit PlainName(std::string path);

    const std::string& path() const { return path_; }

private:
    targets::files::Descriptor folder_;
    std::string path_;
};

// A new folder that only this user can enter.
class TemporaryFolder {
public:
    TemporaryFolder();

    const std::string& path() const { return name_.path(); }
    // Each gives the path of a file that goes with the folder. `write` replaces one, and makes none executable.
    const std::string& reserve(std::string_view name);
    const std::string& write(std::string_view name, ByteView bytes);
    void write_with_folders(const std::string& inside, ByteView bytes);  // as if this folder were /
    void clear();

private:
    TemporaryPath folder_;
    PlainName name_{folder_.path()};
    std::list<TemporaryPath> files_;  // the newest first, so that a folder goes after its files
};

}  // namespace stub
