/* cJSON, held to the rule of mem.h: no call fails for want of memory, so no document lacks a
 * member. cJSON's own hooks would do that for the whole process, which may be another program's. */
#pragma once

#include <cJSON.h>
#include <stdbool.h>
#include <stdlib.h>

/* Each passes on a result, which may be a failure for another reason than memory. */
cJSON *cjson_check(cJSON *result);
bool cjson_check_flag(bool succeeded);

/* Also copies the text, so that free() releases it whatever hooks the program has set. */
char *cjson_check_text(char *text);
#define cJSON_free free

#define cJSON_AddArrayToObject(...) cjson_check(cJSON_AddArrayToObject(__VA_ARGS__))
#define cJSON_AddBoolToObject(...) cjson_check(cJSON_AddBoolToObject(__VA_ARGS__))
#define cJSON_AddFalseToObject(...) cjson_check(cJSON_AddFalseToObject(__VA_ARGS__))
#define cJSON_AddNullToObject(...) cjson_check(cJSON_AddNullToObject(__VA_ARGS__))
#define cJSON_AddNumberToObject(...) cjson_check(cJSON_AddNumberToObject(__VA_ARGS__))
#define cJSON_AddObjectToObject(...) cjson_check(cJSON_AddObjectToObject(__VA_ARGS__))
#define cJSON_AddRawToObject(...) cjson_check(cJSON_AddRawToObject(__VA_ARGS__))
#define cJSON_AddStringToObject(...) cjson_check(cJSON_AddStringToObject(__VA_ARGS__))
#define cJSON_AddTrueToObject(...) cjson_check(cJSON_AddTrueToObject(__VA_ARGS__))
#define cJSON_CreateArray(...) cjson_check(cJSON_CreateArray(__VA_ARGS__))
#define cJSON_CreateBool(...) cjson_check(cJSON_CreateBool(__VA_ARGS__))
#define cJSON_CreateNull(...) cjson_check(cJSON_CreateNull(__VA_ARGS__))
#define cJSON_CreateNumber(...) cjson_check(cJSON_CreateNumber(__VA_ARGS__))
#define cJSON_CreateObject(...) cjson_check(cJSON_CreateObject(__VA_ARGS__))
#define cJSON_CreateRaw(...) cjson_check(cJSON_CreateRaw(__VA_ARGS__))
#define cJSON_CreateString(...) cjson_check(cJSON_CreateString(__VA_ARGS__))
#define cJSON_CreateStringArray(...) cjson_check(cJSON_CreateStringArray(__VA_ARGS__))
#define cJSON_Duplicate(...) cjson_check(cJSON_Duplicate(__VA_ARGS__))
#define cJSON_Parse(...) cjson_check(cJSON_Parse(__VA_ARGS__))
#define cJSON_ParseWithLength(...) cjson_check(cJSON_ParseWithLength(__VA_ARGS__))
#define cJSON_ParseWithLengthOpts(...) cjson_check(cJSON_ParseWithLengthOpts(__VA_ARGS__))
#define cJSON_SetValuestring(...) cjson_check_flag(cJSON_SetValuestring(__VA_ARGS__))
#define cJSON_AddItemReferenceToObject(...) \
	cjson_check_flag(cJSON_AddItemReferenceToObject(__VA_ARGS__))
#define cJSON_AddItemToObject(...) cjson_check_flag(cJSON_AddItemToObject(__VA_ARGS__))
#define cJSON_Print(...) cjson_check_text(cJSON_Print(__VA_ARGS__))
#define cJSON_PrintUnformatted(...) cjson_check_text(cJSON_PrintUnformatted(__VA_ARGS__))
