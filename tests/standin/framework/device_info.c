/* _ANEDeviceInfo. */
#include "standin/foundation.h"
#include "standin/framework/daemon.h"

/* Each method answers with one expression. */
#define ANSWER(name, expression)                                                                   \
    static standin_word name(void *class, const standin_word *arguments) {                         \
        (void)class;                                                                               \
        (void)arguments;                                                                           \
        return expression;                                                                         \
    }

static bool is_virtual(void) {
    return standin_number(STANDIN_VIRTUAL_MACHINE) != 0;
}

static standin_word hardware_text(const char *text) {
    return standin_autoreleased(is_virtual() ? NULL : ns_string_new("%s", text));
}

ANSWER(has_ane, standin_value(standin_number(STANDIN_VIRTUAL_MACHINE) != 1))
ANSWER(is_virtual_machine, standin_value(is_virtual()))
ANSWER(architecture, hardware_text(daemon_chip()->architecture))
ANSWER(subtype, hardware_text(daemon_chip()->architecture))
ANSWER(product_name, standin_autoreleased(ns_string_new("stand-in")))
ANSWER(build_version, standin_autoreleased(ns_string_new("stand-in")))
ANSWER(engine_count, standin_value((uint64_t)daemon_chip()->engines))
ANSWER(core_count, standin_value((uint64_t)(daemon_chip()->engines *daemon_chip()->cores)))
ANSWER(board_type, standin_value(0))

static standin_method methods[] = {
    {"+hasANE", has_ane, "B"},
    {"+isVirtualMachine", is_virtual_machine, "B"},
    {"+aneArchitectureType", architecture, "@"},
    {"+aneSubType", subtype, "@"},
    {"+productName", product_name, "@"},
    {"+buildVersion", build_version, "@"},
    {"+numANEs", engine_count, "I"},
    {"+numANECores", core_count, "I"},
    {"+aneBoardType", board_type, "q"},
    {0},
};

static standin_class device_info_class = {{0}, "_ANEDeviceInfo", &ns_object_class, methods};

__attribute__((constructor)) static void publish(void) {
    standin_publish(&device_info_class);
}
