using System.Text.Json;
using System.Text.Json.Serialization;

namespace RlConformance;

/// <summary>The protocol's spelling of JSON. System.Text.Json never consults the current culture.</summary>
internal static class Json
{
    public static readonly JsonSerializerOptions Options = new()
    {
        PropertyNamingPolicy = JsonNamingPolicy.SnakeCaseLower,
        DefaultIgnoreCondition = JsonIgnoreCondition.WhenWritingNull,
        NumberHandling = JsonNumberHandling.AllowNamedFloatingPointLiterals,
        Converters = { new JsonStringEnumConverter(JsonNamingPolicy.SnakeCaseLower), new ObservationConverter() },
    };

    public static string NameOf(Enum value) => JsonNamingPolicy.SnakeCaseLower.ConvertName(value.ToString());

    public static T Read<T>(JsonElement element) =>
        element.Deserialize<T>(Options) ?? throw new JsonException($"Expected a {typeof(T).Name}, not null.");

    public static string? TypeOf(JsonElement body) => body.GetProperty("type").GetString();
}

/// <summary>Only observations are floats. A broken one must fail a contract, and not the protocol.</summary>
internal sealed class ObservationConverter : JsonConverter<float>
{
    private const float NeverObserved = -999;

    public override float Read(ref Utf8JsonReader reader, Type typeToConvert, JsonSerializerOptions options) =>
        reader.GetSingle();

    public override void Write(Utf8JsonWriter writer, float value, JsonSerializerOptions options) =>
        writer.WriteNumberValue(float.IsFinite(value) ? value : NeverObserved);
}

/// <summary>Reads a node by its "type", which the built-in polymorphism would need to come first.</summary>
internal sealed class NodeConverter : JsonConverter<Node>
{
    public override Node Read(ref Utf8JsonReader reader, Type typeToConvert, JsonSerializerOptions options)
    {
        var node = JsonElement.ParseValue(ref reader);
        return Json.TypeOf(node) switch
        {
            "probe" => Json.Read<ProbeNode>(node),
            "list" => Json.Read<ListNode>(node),
            "every_n" => Json.Read<EveryNNode>(node),
            "evaluation" => Json.Read<EvaluationNode>(node),
            "checkpoint" => Json.Read<CheckpointNode>(node),
            "stopper" => Json.Read<StopperNode>(node),
            var unknown => throw new JsonException($"There is no callback of type {unknown}."),
        };
    }

    public override void Write(Utf8JsonWriter writer, Node value, JsonSerializerOptions options) =>
        throw new NotSupportedException("Scenarios are only read.");
}
