#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "targets/encoding.hpp"

namespace targets::files {

// What a recording holds of the host beside its journal: all that was looked at to load the guest and to explain it.
// Those who look do so in no fixed order, so answers are kept by name, and the first for each name stands.
//
// While a record is the present one, every such look goes through it. One that is being written passes the host's
// answers on to its listener. One that is played takes the host's place, and what it lacks does not exist.
class HostRecord {
public:
    // Recordings hold these numbers, so new ones go at the end.
    enum class Topic : u8 {
        Fact,  // something that is no file, such as the user's id
        RealPath,
        Status,  // of a path; a link is not followed
        Link,
        List,
        Open,
        OpenStatus,
        Contents,  // a piece of a file, whose offset is the answer's value
        End,       // the value is the file's size
        Read,      // the guest has read from it, and the journal has what
    };
    using Listener = std::function<void(Topic, const std::string& name, i64 value, ByteView data)>;
    using Live = std::function<Answer()>;

    // Makes a record, or with null the host itself, the present one for a while.
    class Scope {
    public:
        explicit Scope(HostRecord* record) : earlier_(std::exchange(present, record)) {}
        Scope(const Scope&) = delete;
        ~Scope() { present = earlier_; }

    private:
        HostRecord* earlier_;
    };
    static inline HostRecord* present = nullptr;
    static bool is_writing() { return present != nullptr && present->listener_; }
    static bool is_playing() { return present != nullptr && !present->listener_; }
    // Whether the guest is kept from the host's files and network, in a future that its recording does not hold.
    static bool confines_guest() { return is_playing() && !present->is_trusted; }

    HostRecord() = default;  // to be filled with `add`, and played
    explicit HostRecord(Listener listener) : listener_(std::move(listener)) {}

    void add(Topic topic, const std::string& name, i64 value, std::shared_ptr<const Bytes> data);
    Answer ask(Topic topic, const std::string& name, const Live& live);
    Answer read(const std::string& path, u64 offset, u64 count, const Live& live);
    void note(Topic topic, const std::string& name, const Answer& answer = {});  // that the guest was given
    bool has(Topic topic, const std::string& name) const { return items_.contains({topic, name}); }
    bool holds(const std::string& path, u64 offset, u64 count) const;
    unsigned next_number() { return ++numbered_; }  // for facts that have only their order to tell them apart

    struct Holding {
        std::string path;
        u64 bytes = 0;  // here, and not in the journal
        bool is_whole = false;
        bool is_listing = false;
    };
    std::vector<Holding> holdings() const;  // by path

    bool is_trusted = false;

private:
    struct Item {
        i64 value = 0;
        std::shared_ptr<const Bytes> data;  // in a record that is being written, only a fact's
    };
    struct Piece {
        u64 size = 0;
        std::shared_ptr<const Bytes> data;
    };

    u64 end_of_read(const std::string& path, u64 offset, u64 count) const;
    u64 visit_pieces(const std::string& path, u64 start, u64 end, Bytes* copy) const;
    void add_piece(const std::string& path, u64 offset, Piece piece);

    Listener listener_;
    std::map<std::pair<Topic, std::string>, Item> items_;
    std::map<std::string, std::map<u64, Piece>> files_;  // by offset; no piece lies within another
    unsigned numbered_ = 0;
};

// What `live` gives, or gave when the recording was made.
template <class Live>
auto host_fact(const std::string& name, const Live& live) {
    if (HostRecord::present == nullptr) return live();
    const Answer answer = HostRecord::present->ask(HostRecord::Topic::Fact, name, [&] {
        const HostRecord::Scope host(nullptr);
        return Answer{0, encoded(live())};
    });
    return decoded<decltype(live())>(answer.data);
}

}  // namespace targets::files
