// A tracefile, as geninfo(1) describes it.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "stub/coverage/formats.hpp"
#include "stub/coverage/source_lines.hpp"
#include "targets/config/path.hpp"

namespace stub::coverage {
namespace {

struct Record {
    struct Function {
        int line = 0;
        u64 count = 0;
    };

    std::map<std::string, Function> functions;
    std::map<int, u64> lines;
};
using Records = std::map<std::string, Record>;  // by source file

// How often each instruction of one file ran.
class Counts {
public:
    Counts(size_t file, std::span<const Stretch> stretches) {
        for (const Stretch& stretch : stretches) {
            if (stretch.file != file) continue;
            from_[stretch.range.start] += stretch.count;
            from_[stretch.range.end] -= stretch.count;
        }
        u64 sum = 0;
        for (auto& [address, count] : from_) count = sum += count;
    }

    u64 at(Address address) const { return std::prev(from_.upper_bound(address))->second; }

private:
    std::map<Address, u64> from_{{0, 0}};
};

// In one function a line ran as often as its busiest part, such as the condition of a `for`. Its copies add up.
void add_file(Records& records, const SourceLines& source, const Counts& counts) {
    std::map<std::tuple<Record*, int, Address>, u64> copies;
    std::vector<Record*> by_path(source.paths.size());
    const auto add_line = [&](const SourceLines::Line& line) {
        Record*& record = by_path[line.path];
        if (record == nullptr) record = &records[source.paths[line.path]];
        u64& count = copies[{record, line.number, line.function}];
        count = std::max(count, counts.at(line.address));
    };
    std::ranges::for_each(source.lines, add_line);
    // Each unit that uses an inline function describes it, though the linker keeps only one.
    std::map<Address, const SourceLines::Function*> functions;
    for (const SourceLines::Function& function : source.functions) functions.emplace(function.entry.address, &function);
    for (const auto& [address, function] : functions) {
        add_line(function->entry);
        Record::Function& total = by_path[function->entry.path]->functions[function->name];
        total = {function->entry.number, total.count + counts.at(address)};
    }
    for (const auto& [copy, count] : copies) std::get<0>(copy)->lines[std::get<1>(copy)] += count;
}

std::string format_record(const std::string& path, const Record& record) {
    std::string places, calls, lines;
    size_t called = 0, reached = 0;
    for (const auto& [name, function] : record.functions) {
        places += fmt::format("FN:{},{}\n", function.line, targets::printable(name));
        calls += fmt::format("FNDA:{},{}\n", function.count, targets::printable(name));
        called += function.count != 0;
    }
    for (const auto& [number, count] : record.lines) {
        lines += fmt::format("DA:{},{}\n", number, count);
        reached += count != 0;
    }
    return fmt::format("TN:\nSF:{}\n{}{}FNF:{}\nFNH:{}\n{}LF:{}\nLH:{}\nend_of_record\n", targets::printable(path),
                       places, calls, record.functions.size(), called, lines, record.lines.size(), reached);
}

}  // namespace

std::string format_lcov(const std::deque<CodeFile>& files, std::span<const Stretch> stretches) {
    Records records;
    for (size_t i = 0; i < files.size(); ++i) {
        if (files[i].dwarf) add_file(records, read_source_lines(*files[i].dwarf), Counts(i, stretches));
    }
    std::string text;
    for (const auto& [path, record] : records) text += format_record(path, record);
    return text;
}

}  // namespace stub::coverage
