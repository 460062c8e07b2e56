package hdfs

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"

	api "github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

type namenode interface {
	Execute(method string, request, response proto.Message) error
}

var errLibrary = errors.New("this version of github.com/colinmarc/hdfs cannot be used: build with the one in Millrace's go.mod")

// connectionOf reaches into a client. The library has no rename that keeps its target, which is create-if-absent, and
// no way to ask whether a file is open or a folder writable. Hadoop's protocol has all three.
func connectionOf(client *api.Client) (namenode, error) {
	field := reflect.ValueOf(client).Elem().FieldByName("namenode")
	if !field.IsValid() {
		return nil, errLibrary
	}
	connection, ok := reflect.TypeAssert[namenode](reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem())
	if !ok {
		return nil, errLibrary
	}
	return connection, nil
}

// messagesOf makes the request and the response of a method of Hadoop's ClientProtocol.
func messagesOf(method string, fields map[string]any) (request, response proto.Message, err error) {
	var messages [2]proto.Message
	for i, ending := range []string{"RequestProto", "ResponseProto"} {
		kind, err := protoregistry.GlobalTypes.FindMessageByName(
			protoreflect.FullName("hadoop.hdfs." + strings.ToUpper(method[:1]) + method[1:] + ending))
		if err != nil {
			return nil, nil, errLibrary
		}
		messages[i] = kind.New().Interface()
	}
	text, err := json.Marshal(fields)
	if err == nil {
		err = protojson.Unmarshal(text, messages[0])
	}
	return messages[0], messages[1], err
}

// call calls a method of the namenode, and returns its result if that is a yes or a no.
func call(client *api.Client, method string, fields map[string]any) (bool, error) {
	connection, err := connectionOf(client)
	if err != nil {
		return false, err
	}
	request, response, err := messagesOf(method, fields)
	if err == nil {
		err = connection.Execute(method, request, response)
	}
	answer, has := response.(interface{ GetResult() bool })
	return has && answer.GetResult(), err
}

func rename(client *api.Client, from, to string, overwrite bool) error {
	_, err := call(client, "rename2", map[string]any{"src": from, "dst": to, "overwriteDest": overwrite})
	return err
}

func isClosed(client *api.Client, name string) (bool, error) {
	return call(client, "isFileClosed", map[string]any{"src": name})
}

// checkAccess takes a mode such as "WRITE_EXECUTE".
func checkAccess(client *api.Client, name, mode string) error {
	_, err := call(client, "checkAccess", map[string]any{"path": name, "mode": mode})
	return err
}
