# workload.c as flat code for each CPU. The x86-64 one runs at any address.
function(add_workload name triplet)
  set(source ${CMAKE_CURRENT_LIST_DIR}/workload.c)
  set(image ${CMAKE_CURRENT_BINARY_DIR}/workloads/${name})
  add_custom_command(
    OUTPUT ${image}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_CURRENT_BINARY_DIR}/workloads
    COMMAND ${triplet}-gcc -O3 -ffreestanding -fno-stack-protector -nostdlib -static -no-pie ${ARGN} ${source}
            -Wl,-T,${CMAKE_CURRENT_LIST_DIR}/workload.ld,--build-id=none -o ${image}.elf
    COMMAND ${triplet}-objcopy -O binary -j .text ${image}.elf ${image}
    DEPENDS ${source} ${CMAKE_CURRENT_LIST_DIR}/workload.ld
    VERBATIM)
  target_sources(cpu_tests PRIVATE ${image})
endfunction()

add_workload(x86-64 x86_64-linux-gnu -fPIE -march=x86-64-v2)
add_workload(i386 i686-linux-gnu -fno-pie)
add_workload(mips mips-linux-gnu -fno-pie -mno-abicalls -G0)
add_workload(mipsel mipsel-linux-gnu -fno-pie -mno-abicalls -G0)
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/lockstep_test.cpp PROPERTIES
  COMPILE_DEFINITIONS WORKLOAD_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/workloads")
