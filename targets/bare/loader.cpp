#include "targets/bare/loader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "targets/abi/convention.hpp"
#include "targets/abi/frame.hpp"
#include "targets/analysis/symbols.hpp"
#include "targets/bare/layout.hpp"
#include "targets/bare/learning/learner.hpp"
#include "targets/bare/placement.hpp"
#include "targets/bare/platform.hpp"
#include "targets/config/numbers.hpp"
#include "targets/config/path.hpp"
#include "targets/config/regions.hpp"
#include "targets/config/text.hpp"
#include "targets/image/elf_writer.hpp"
#include "targets/image/file.hpp"
#include "targets/image/mips_encodings.hpp"
#include "targets/linux/loader.hpp"

namespace targets::bare {
namespace {

// What is to be loaded.
struct Contents {
    image::Elf elf;
    std::string name;
    Address bias = 0;
    std::optional<Address> end;
    std::vector<Setting> memories;   // each with a size
    std::vector<image::Chunk> data;  // of memories, where `elf` does not hold it
    Placement placement;
    Platform platform;
    std::vector<std::pair<std::string_view, u64>> registers;
};

Address parse_base(const LaunchOptions& options, const cpu::Traits& traits) try {
    return chip_for(traits.model).widen(parse_address(options.base, traits.address_bits));
} catch (const std::runtime_error& cause) {
    throw std::runtime_error(fmt::format("--base: {}", cause.what()));
}

const cpu::Traits& choose_processor(const LaunchOptions& options, image::Processor stated, ByteView code,
                                    const std::string& name) {
    if (!options.arch.empty()) stated = image::parse_processor(options.arch);
    if (!stated) {
        throw std::runtime_error(fmt::format("{} does not say which CPU it is for, and needs --arch: {}",
                                             printable(name), image::advise_on_processor(code)));
    }
    cpu::Model model = stated->traits().model;
    model.abi = abi::choose_abi(model.abi, options.plan.abi);
    return cpu::architecture(model_for(model, options.cpu), stated->traits().byte_order).traits();
}

// MIPS is of Release 2, and an odd pc means MIPS16e, unless the image looks otherwise.
const cpu::Traits& with_encoding_of(const image::Image& image, const cpu::Traits& traits) {
    cpu::Model model = traits.model;
    if (model.has(cpu::kMips16e) && image::guess_compressed_encoding(image, traits.byte_order) == cpu::kMicroMips)
        model.features ^= cpu::kMips16e | cpu::kMicroMips;
    if (model.has(cpu::kMipsDsp) && image::looks_like_release6(image, traits.byte_order))
        model = {model.family, model.width, cpu::Revision::MipsR6, model.abi};
    return cpu::architecture(model, traits.byte_order).traits();
}

void settle_addresses(image::Image& image, const cpu::Traits& traits, const std::string& name) {
    const Chip& chip = chip_for(traits.model);
    const Address last = cpu::low_bits(traits.address_bits);
    if (image.entry) image.entry = chip.widen(*image.entry);
    for (image::Chunk& chunk : image.chunks) {
        chunk.address = chip.widen(chunk.address);
        if (chunk.bytes.size() - 1 > last - chunk.address || chunk.address > last) {
            throw std::runtime_error(
                fmt::format("{} does not fit at {:#x}: it would run past the end of the address space", printable(name),
                            chunk.address));
        }
    }
}

Contents read_contents(image::Image image, const LaunchOptions& options) {
    const bool is_hex = options.file.starts_with(kHexPrefix);
    Contents contents{
        .name = is_hex ? "hex" : options.file, .memories = options.memories, .registers = image.registers};
    std::vector<std::pair<const Setting*, Bytes>> stored;
    for (Setting& table : contents.memories) {
        if (Bytes file = read_memory_file(table); !file.empty()) stored.emplace_back(&table, std::move(file));
    }
    if (contents.name.empty()) contents.name = stored.at(0).first->need("file").path(Use::Load);
    const ByteView code = image.chunks.empty() ? stored.at(0).second : image.chunks.front().bytes;
    const std::string name = is_hex ? "hex:" : contents.name;
    const cpu::Traits& traits = choose_processor(options, image.processor, code, name);

    if (!options.base.empty() && image.chunks.empty())
        throw std::runtime_error("--base has no image to move: each [[memory]] has its own base");
    if (!options.base.empty()) image.move_to(parse_base(options, traits));
    if (options.base.empty() && !image.chunks.empty() && !image.has_addresses) {
        contents.placement =
            is_hex ? Placement{chip_for(traits.model).default_base()} : place_raw_code(code, traits, options);
        image.move_to(contents.placement.base);
    }
    for (auto& [table, file] : stored)
        image.chunks.push_back({table->need("base").address(traits.address_bits), std::move(file)});
    settle_addresses(image, traits, contents.name);
    if (is_hex) contents.end = image.chunks.front().end();
    contents.elf = image::read_elf(std::make_shared<const Bytes>(image::wrap_in_elf(
                                       image, options.cpu ? traits : with_encoding_of(image, traits))),
                                   printable(contents.name));
    return contents;
}

Address find_heap(const cpu::Memory& memory) {
    constexpr Address kLowest = 0x1000'0000, kHighest = 0x7000'0000;
    return memory.find_free_up(u64{256} << 20, kLowest, kHighest).value_or(kLowest);
}

std::shared_ptr<BusSetup> set_up_bus(const Machine& machine, const Contents& contents, const LaunchOptions& options) {
    auto setup = std::make_shared<BusSetup>();
    setup->chip = &chip_for(contents.elf.model);
    for (const Setting& table : options.assumptions) {
        if (setup->assumptions.size() == Bus::kMaxDevices)
            table.refuse(fmt::format("there are more than {} of these", Bus::kMaxDevices));
        setup->assumptions.push_back(read_assumption(table, *setup->chip, machine.traits().address_bits));
    }
    setup->observer = make_learner();
    setup->learns = options.learns_devices.value_or(false);
    setup->logs = options.log_devices;
    if (setup->learns || !options.devices.empty()) setup->terminal = open_terminal(options);
    if (!options.on_learned) return setup;
    const std::string base = contents.placement.is_guessed ? fmt::format("{:#x}", contents.placement.base) : "";
    setup->on_learned = [tell = options.on_learned, base](LearnedBoard board) {
        board.base = base;
        tell(board);
    };
    return setup;
}

// Maps all but the stack.
Bus lay_out(MemoryPlan& layout, Machine& machine, const Contents& contents, const Module& module,
            const LaunchOptions& options) {
    const Chip& chip = chip_for(contents.elf.model);
    for (const Setting& table : contents.memories) layout.add_memory(table);
    for (const auto& [start, region] : machine.memory().regions()) {
        if (!contents.platform.tables.empty() && (region.access & cpu::kWrite) == 0)
            machine.memory().poke(start, Bytes(region.size(), 0xff));
    }
    for (const image::Chunk& chunk : contents.data) machine.memory().poke(chunk.address, chunk.bytes);
    try {
        layout.add_image(contents.elf, module);
    } catch (const std::runtime_error& cause) {
        throw std::runtime_error(fmt::format("{} cannot be loaded: {}", printable(contents.name), cause.what()));
    }
    const std::shared_ptr<BusSetup> setup = set_up_bus(machine, contents, options);
    Terminal terminal = setup->terminal;
    std::vector<Device> devices;
    for (const Setting& table : options.devices) {
        Device& device = devices.emplace_back(make_device(table, machine.traits().address_bits, terminal));
        device.base = chip.widen(device.base);
        if (auto* mirror = std::get_if<MemoryMirror>(&device.model)) mirror->target = chip.widen(mirror->target);
        layout.add_device(table, device);
        if (std::holds_alternative<Uart>(device.model)) terminal.input.reset();  // the first one has it
    }
    layout.map_devices();
    for (const std::string& request : options.maps) map_ram(machine.memory(), request);
    if (contents.memories.empty()) layout.add_usual_ram(contents.elf, module, setup->learns);
    for (size_t i = 0; i < setup->assumptions.size(); ++i) {
        const cpu::Region* region = machine.memory().find(setup->assumptions[i].address);
        if (region ? region->kind != cpu::Region::Kind::Device : !setup->learns)
            options.assumptions[i].refuse("no device lies at this address; add a [[device]] of the kind latch there");
    }
    return {setup, std::move(devices)};
}

std::unique_ptr<Machine> start(const Contents& contents, const LaunchOptions& options) {
    const image::Elf& elf = contents.elf;
    const Chip& chip = chip_for(elf.model);
    if (options.deliver_exceptions && !chip.has_vectors())
        throw std::runtime_error("--exceptions deliver works on MIPS only");
    auto machine = std::make_unique<Machine>(cpu::architecture(model_for(elf.model, options.cpu), elf.byte_order),
                                             options.engine, options.repeatability);
    // Ghidra matches a module to its program by the last part of the path.
    const Module module{.path = join("/image", printable(name_of(contents.name))),
                        .bias = contents.bias,
                        .start = elf.lowest_address() + contents.bias,
                        .end = elf.end_address() + contents.bias};
    MemoryPlan layout(machine->memory(), chip);
    Bus bus = lay_out(layout, *machine, contents, module, options);
    Start start = layout.add_stack();

    const auto firmware =
        std::make_shared<Firmware>(Firmware{&chip, module, elf.bytes, start.return_address, contents.end,
                                            options.deliver_exceptions, contents.platform.serve_rom});
    if (!contents.placement.note.empty()) firmware->opening_notes.push_back(contents.placement.note);
    const CodeMap code(elf, module, chip.mirror());
    machine->core().known_code() = code.known_code();
    machine->set_environment(std::make_unique<Board>(
        firmware, bus, code, linux::make_kernel(*machine, module, find_heap(machine->memory()), options)));
    start.entry = elf.entry + contents.bias;
    if (!options.entry.empty()) {
        start.entry = find_entry(*machine, options);
        firmware->file = std::make_shared<const Bytes>(image::with_entry(elf, start.entry - contents.bias));
    }
    if (options.cpu) start.processor_id = options.cpu->processor_id;
    chip.start(*machine, elf, start);
    machine->state().pc = start.entry;
    for (const auto& [name, value] : contents.registers)
        abi::write_word(machine->core(), machine->architecture().find_register(name).value(), value);
    for (const Address entry : contents.platform.rom_entries) machine->core().intercepts().insert(entry);
    machine->core().intercepts().insert(start.return_address);
    if (contents.end) machine->core().intercepts().insert(*contents.end);
    bus.report_learned(*machine);
    return machine;
}

// What the user gives wins over what the format implies.
std::unique_ptr<Machine> start_on(Platform platform, image::Image image, LaunchOptions options) {
    if (options.cpu == nullptr && !platform.cpu.empty()) options.cpu = &parse_cpu(platform.cpu);
    options.learns_devices = options.learns_devices.value_or(true);
    if (options.memories.empty()) {
        for (const Setting& list : parse_settings(options.file, as_bytes(platform.tables), nullptr).items) {
            std::vector<Setting>& tables = list.has_key("memory") ? options.memories : options.devices;
            tables.insert(tables.end(), list.items.begin(), list.items.end());
        }
    } else {
        platform.tables = {};
    }
    Contents contents = read_contents(std::move(image), options);
    contents.platform = std::move(platform);
    return start(contents, options);
}

}  // namespace

bool is_firmware(const image::Elf& elf, const LaunchOptions& options) {
    return options.bare || options.deliver_exceptions || !options.memories.empty() || !options.devices.empty() ||
           options.learns_devices.value_or(false) || chip_for(elf.model).is_kernel_address(elf.entry);
}

std::unique_ptr<Machine> start_elf(const image::Elf& elf, const LaunchOptions& options) {
    Contents contents{.elf = elf, .name = options.file, .memories = options.memories};
    const cpu::Traits& traits = cpu::architecture(elf.model, elf.byte_order).traits();
    const Address first_page = cpu::align_down(elf.lowest_address(), cpu::kPageSize);
    if (!options.base.empty()) {
        contents.bias = parse_base(options, traits) - first_page;
    } else if (elf.position_independent && first_page == 0) {
        contents.bias = chip_for(elf.model).default_base();
    }
    for (Setting& table : contents.memories) {
        if (Bytes bytes = read_memory_file(table); !bytes.empty()) {
            const Address base = chip_for(elf.model).widen(table.need("base").address(traits.address_bits));
            contents.data.push_back({base, std::move(bytes)});
        }
    }
    return start(contents, options);
}

std::unique_ptr<Machine> start_image(Bytes bytes, const LaunchOptions& options) {
    image::Image image;
    if (options.file.starts_with(kHexPrefix)) {
        image = image::raw_image(image::parse_hex_bytes(options.file.substr(kHexPrefix.size())), options.file);
    } else if (!options.file.empty()) {
        image = image::read_image(std::move(bytes), options.file);
        const bool is_mips32 = options.arch.empty() || options.arch == "mipsel" || options.arch == "mips";
        if (image.has_addresses && options.base.empty() && is_mips32) image::place_if_pic32(image);
    }
    const Platform* platform = find_platform(image.format);
    return platform ? start_on(*platform, std::move(image), options)
                    : start(read_contents(std::move(image), options), options);
}

}  // namespace targets::bare
