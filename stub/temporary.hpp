#pragma once

#include <atomic>
#include <list>
#include <string>

#include "cpu/types.hpp"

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

// A new folder that only this user can enter.
class TemporaryFolder {
public:
    TemporaryFolder();

    const std::string& path() const { return folder_.path(); }
    // Each gives the path of a file that goes with the folder.
    const std::string& reserve(std::string_view name);
    const std::string& write(std::string_view name, ByteView bytes);

private:
    TemporaryPath folder_;
    std::list<TemporaryPath> files_;  // the newest first, so that a folder goes after its files
};

}  // namespace stub
