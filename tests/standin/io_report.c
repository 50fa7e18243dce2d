/* libIOReport: energy counters, among others that must not be counted. */
#include <stdlib.h>
#include <string.h>

#include "standin/foundation.h"

#define CHANNELS_KEY "IOReportChannels"

standin_id IOReportCopyAllChannels(uint64_t first, uint64_t second);
standin_id IOReportCreateSubscription(void *allocator, standin_id channels,
                                      standin_id *out_channels, uint64_t identifier, void *options);
standin_id IOReportCreateSamples(standin_id subscription, standin_id channels, void *options);
standin_id IOReportCreateSamplesDelta(standin_id earlier, standin_id later, void *options);
standin_id IOReportChannelGetGroup(standin_id item);
standin_id IOReportChannelGetChannelName(standin_id item);
standin_id IOReportChannelGetUnitLabel(standin_id item);
int64_t IOReportSimpleGetIntegerValue(standin_id item, int32_t index);

typedef struct channel {
    const char *group; /* each of these three may be null */
    const char *name;
    const char *unit;
    double units_per_joule;
    long naming;  /* the POWER_CHANNELS setting that it goes with, or 0 if it is not the ANE's */
    double share; /* of the ANE's power */
} channel;

static const channel all_channels[] = {
    {"Energy Model", "CPU Energy", "mJ", 1e3},
    {"Energy Model", "ANE", "mJ", 1e3, 1, 1},
    {"Energy Model", "ANE0", "nJ", 1e9, 2, 1},
    {"Energy Model", "ANE0_0", "mJ", 1e3, 3, 0.25},
    {"Energy Model", "ANE0_1", "uJ", 1e6, 3, 0.75},
    {"Energy Model", "GPU Energy", "nJ", 1e9},
    {"Energy Model", NULL, NULL, 1},
    {"AMC Stats", "ANE", "mJ", 1e3},
    {NULL, NULL, NULL, 1},
};

static standin_class subscription_class = {{0}, "IOReportSubscription", &ns_object_class};

__attribute__((constructor)) static void publish(void) {
    standin_publish(&subscription_class);
}

static void require_zero(bool is_zero, const char *where) {
    if (!is_zero) {
        standin_violation("%s: an argument that is always zero is not", where);
    }
}

static standin_id wrap_channels(ns_array *items) {
    ns_dictionary *dictionary = ns_dictionary_new();
    ns_dictionary_put(dictionary, CHANNELS_KEY, items);
    return standin_owned(dictionary);
}

static const ns_array *channels_of(standin_id id, const char *type, const char *where) {
    const ns_array *items =
        ns_dictionary_get(standin_resolve(id, type, where), CHANNELS_KEY, "NSArray");
    if (items == NULL) {
        standin_violation("%s: the dictionary has no " CHANNELS_KEY, where);
    }
    return items;
}

static int64_t number_in(const void *item, const char *key) {
    bool is_item = standin_is_kind(item, "NSDictionary");
    const ns_number *number = is_item ? ns_dictionary_get(item, key, "NSNumber") : NULL;
    if (number == NULL) {
        standin_violation("IOReport: the object is not a channel with a %s", key);
    }
    return number->value;
}

static void put_text(ns_dictionary *item, const char *key, const char *text) {
    if (text != NULL) {
        ns_dictionary_put(item, key, ns_string_new("%s", text));
    }
}

standin_id IOReportCopyAllChannels(uint64_t first, uint64_t second) {
    require_zero(first == 0 && second == 0, __func__);
    if (standin_strike(STANDIN_AT_FACTORY) != STANDIN_FAULT_NONE) {
        return 0;
    }
    ns_array *items = ns_array_new();
    for (size_t i = 0; i < sizeof all_channels / sizeof *all_channels; i++) {
        const channel *facts = &all_channels[i];
        if (facts->naming == 0 || facts->naming == standin_number(STANDIN_POWER_CHANNELS)) {
            ns_dictionary *item = ns_dictionary_new();
            ns_dictionary_put(item, "index", ns_number_new((int64_t)i));
            put_text(item, "group", facts->group);
            put_text(item, "name", facts->name);
            put_text(item, "unit", facts->unit);
            ns_array_add(items, item);
        }
    }
    return wrap_channels(items);
}

standin_id IOReportCreateSubscription(void *allocator, standin_id channels,
                                      standin_id *out_channels, uint64_t identifier,
                                      void *options) {
    require_zero(allocator == NULL && identifier == 0 && options == NULL, __func__);
    const ns_array *items = channels_of(channels, "NSMutableDictionary", __func__);
    if (standin_strike(STANDIN_AT_FACTORY) != STANDIN_FAULT_NONE || items->count == 0) {
        return 0;
    }
    *out_channels =
        standin_owned(ns_dictionary_mutable_copy(standin_resolve(channels, "@", __func__)));
    return standin_owned(standin_new(&subscription_class, sizeof(standin_object)));
}

static ns_dictionary *with_value(const void *item, int64_t value) {
    ns_dictionary *copy = ns_dictionary_mutable_copy(item);
    ns_dictionary_put(copy, "value", ns_number_new(value));
    return copy;
}

standin_id IOReportCreateSamples(standin_id subscription, standin_id channels, void *options) {
    require_zero(options == NULL, __func__);
    standin_resolve(subscription, subscription_class.name, __func__);
    const ns_array *items = channels_of(channels, "NSDictionary", __func__);
    if (standin_strike(STANDIN_AT_FACTORY) != STANDIN_FAULT_NONE) {
        return 0;
    }
    double seconds = standin_clock();
    ns_array *samples = ns_array_new();
    for (size_t i = 0; i < items->count; i++) {
        const channel *facts = &all_channels[number_in(items->items[i], "index")];
        double watts =
            facts->naming == 0 ? 20 : facts->share * strtod(standin_text(STANDIN_WATTS), NULL);
        double energy = watts * seconds * facts->units_per_joule;
        ns_array_add(samples, with_value(items->items[i], (int64_t)energy));
    }
    return wrap_channels(samples);
}

standin_id IOReportCreateSamplesDelta(standin_id earlier, standin_id later, void *options) {
    require_zero(options == NULL, __func__);
    const ns_array *before = channels_of(earlier, "NSDictionary", __func__);
    const ns_array *after = channels_of(later, "NSDictionary", __func__);
    if (standin_strike(STANDIN_AT_FACTORY) != STANDIN_FAULT_NONE || before->count != after->count) {
        return 0;
    }
    ns_array *changes = ns_array_new();
    for (size_t i = 0; i < after->count; i++) {
        int64_t change = number_in(after->items[i], "value") - number_in(before->items[i], "value");
        ns_array_add(changes, with_value(after->items[i], change));
    }
    return wrap_channels(changes);
}

static standin_id text_in(standin_id item, const char *key) {
    const ns_dictionary *dictionary = standin_resolve(item, "NSDictionary", "IOReport");
    number_in(dictionary, "index");
    return standin_borrowed(ns_dictionary_get(dictionary, key, "NSString"));
}

standin_id IOReportChannelGetGroup(standin_id item) {
    return text_in(item, "group");
}

standin_id IOReportChannelGetChannelName(standin_id item) {
    return text_in(item, "name");
}

standin_id IOReportChannelGetUnitLabel(standin_id item) {
    return text_in(item, "unit");
}

int64_t IOReportSimpleGetIntegerValue(standin_id item, int32_t index) {
    require_zero(index == 0, __func__);
    return number_in(standin_resolve(item, "NSDictionary", __func__), "value");
}
